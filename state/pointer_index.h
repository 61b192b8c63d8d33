#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace weir::state {

// A hash table of pointers to objects that have a 32-bit member `hash`. Each slot caches the hash,
// so that resizing and erasing never read an object, which would be a cache miss.
template <typename T>
class PointerIndex {
 public:
  size_t size() const { return size_; }
  size_t memory_bytes() const { return slots_.size() * sizeof(Slot); }

  // The object with `hash` that `matches`, or null.
  T* Find(uint32_t hash, auto matches) const {
    for (size_t place = hash & mask_; slots_[place].object != nullptr; place = After(place)) {
      const Slot& slot = slots_[place];
      if (slot.hash == hash && matches(*slot.object)) return slot.object;
    }
    return nullptr;
  }

  // Call this about a dozen lookups ahead. It prefetches the slot now, and the object some calls
  // later, when the slot is in the cache.
  void Prefetch(uint32_t hash) {
    if (size_ < kMinToPrefetch) return;
    __builtin_prefetch(&slots_[hash & mask_]);
    __builtin_prefetch(&slots_[(hash + 4) & mask_]);  // A search often goes on that far.
    Find(std::exchange(upcoming_[turn_++ % upcoming_.size()], hash), [](const T& object) {
      PrefetchObject(&object);
      return true;
    });
  }

  void Insert(T* object) {
    if (++size_ > slots_.size() / 3 * 2) Resize(2 * slots_.size());
    Place({object, object->hash});
  }

  void Erase(const T* object) {
    size_t hole = object->hash & mask_;
    while (slots_[hole].object != object) hole = After(hole);
    for (size_t place = After(hole); slots_[place].object != nullptr; place = After(place)) {
      const size_t displacement = (place - slots_[place].hash) & mask_;
      if (displacement < ((place - hole) & mask_)) continue;
      slots_[hole] = slots_[place];
      hole = place;
    }
    slots_[hole] = {};
    --size_;
  }

  // Drops the objects for which `keeps` is false. It may destroy those.
  void Retain(auto keeps) {
    constexpr size_t kSlotsAhead = 32;
    std::vector<Slot> kept;
    for (size_t place = 0; place < slots_.size(); ++place) {
      if (const T* later = slots_[(place + kSlotsAhead) & mask_].object) PrefetchObject(later);
      const Slot slot = std::exchange(slots_[place], {});
      if (slot.object != nullptr && keeps(slot.object)) kept.push_back(slot);
    }
    size_ = kept.size();
    for (const Slot& slot : kept) Place(slot);
  }

  // Gives memory back if most slots are free.
  void Trim() {
    if (size_ < slots_.size() / 8) Resize(std::max(std::bit_ceil(2 * size_), kMinSlots));
  }

  // Prefetches one cache line more than the object, since data may follow it.
  static void PrefetchObject(const T* object) {
    for (size_t at = 0; at < sizeof(T) + 64; at += 64) {
      __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
    }
    asm volatile("");  // Or GCC drops a search that does nothing but prefetch.
  }

 private:
  static constexpr size_t kMinSlots = 16;
  static constexpr size_t kMinToPrefetch = 4096;

  struct [[gnu::packed]] Slot {
    T* object = nullptr;
    uint32_t hash = 0;
  };

  size_t After(size_t place) const { return (place + 1) & mask_; }

  void Place(Slot slot) {
    size_t place = slot.hash & mask_;
    while (slots_[place].object != nullptr) place = After(place);
    slots_[place] = slot;
  }

  void Resize(size_t slots) {
    mask_ = slots - 1;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots))) {
      if (slot.object != nullptr) Place(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kMinSlots);  // Linear probing.
  size_t mask_ = kMinSlots - 1;
  size_t size_ = 0;
  std::array<uint32_t, 8> upcoming_{};
  size_t turn_ = 0;
};

}  // namespace weir::state
