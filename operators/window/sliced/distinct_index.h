#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace weir::operators {

// Finds where a Rollup has a distinct value, by its hash. Nothing is ever erased from it: entries
// whose part has gone are passed over, until it fills up and is built anew without them.
class HomeIndex {
 public:
  struct Home {
    uint32_t part = 0;
    uint32_t value = kNone;

    friend bool operator==(const Home&, const Home&) = default;
  };

  size_t memory_bytes() const { return slots_.capacity() * sizeof(Slot); }

  // For `count` calls of FindOrAdd. Homes that are not `live` may be dropped.
  void MakeRoom(size_t count, const auto& live) {
    // Calls count though they add nothing, so that no entry stays until its part's number wraps.
    used_ += count;
    if (used_ < slots_.size() / 10 * 7) return;
    size_t kept = 0;
    for (const Slot& slot : slots_) {
      slots_[kept] = slot;
      kept += static_cast<size_t>(slot.home.value != kNone) & static_cast<size_t>(live(slot.home));
    }
    slots_.resize(kept);
    used_ = kept + count;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(used_ / 2 * 5 + 16))) {
      Probe(slot.hash, [](Home) { return false; }) = slot;
    }
  }

  void Prefetch(uint32_t hash) const { __builtin_prefetch(&slots_[PlaceOf(hash)]); }

  // The first home with `hash`, which is nearly always the one that will match, or null.
  const Home* Guess(uint32_t hash) {
    const Slot& slot = Probe(hash, [](Home) { return true; });
    return slot.home.value == kNone ? nullptr : &slot.home;
  }

  // The home with `hash` that `matches`. If there is none, adds `home` and returns null.
  Home* FindOrAdd(uint32_t hash, Home home, const auto& matches) {
    Slot& slot = Probe(hash, matches);
    if (slot.home.value != kNone) return &slot.home;
    slot = {hash, home};
    return nullptr;
  }

  void Move(uint32_t hash, Home from, Home to) {
    Probe(hash, [&](Home home) { return home == from; }).home = to;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Slot {
    uint32_t hash = 0;
    Home home;
  };

  // Slots are nearly in the order of their hashes, so building anew runs through memory in order.
  size_t PlaceOf(uint32_t hash) const { return hash * slots_.size() >> 32; }

  // The slot that matches, or else the free one where it would be.
  Slot& Probe(uint32_t hash, const auto& matches) {
    for (size_t place = PlaceOf(hash);; place = place + 1 == slots_.size() ? 0 : place + 1) {
      Slot& slot = slots_[place];
      if (slot.home.value == kNone || (slot.hash == hash && matches(slot.home))) return slot;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace weir::operators
