#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace weir::operators {

// A hash index from a distinct value to its location in a Rollup. Entries are never erased. Those
// of dropped parts are skipped, and removed when the index fills up and is rebuilt.
class DistinctIndex {
 public:
  struct Location {
    uint32_t part = 0;
    uint32_t value = kNone;

    friend bool operator==(const Location&, const Location&) = default;
  };

  size_t memory_bytes() const { return slots_.capacity() * sizeof(Slot); }

  // For `count` calls of FindOrAdd. Locations that are not `live` may be dropped.
  void MakeRoom(size_t count, const auto& live) {
    // Count even calls that add nothing, so that stale entries go before part numbers wrap.
    used_ += count;
    if (used_ < slots_.size() / 10 * 7) return;
    size_t kept = 0;
    for (const Slot& slot : slots_) {
      slots_[kept] = slot;
      kept += static_cast<size_t>(slot.location.value != kNone) &
              static_cast<size_t>(live(slot.location));
    }
    slots_.resize(kept);
    used_ = kept + count;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(used_ / 2 * 5 + 16))) {
      Probe(slot.hash, [](Location) { return false; }) = slot;
    }
  }

  void Prefetch(uint32_t hash) const { __builtin_prefetch(&slots_[PlaceOf(hash)]); }

  // The first location with `hash`, which is nearly always the one that will match, or null.
  const Location* Guess(uint32_t hash) {
    const Slot& slot = Probe(hash, [](Location) { return true; });
    return slot.location.value == kNone ? nullptr : &slot.location;
  }

  // The location with `hash` that `matches`. If there is none, adds `location` and returns null.
  Location* FindOrAdd(uint32_t hash, Location location, const auto& matches) {
    Slot& slot = Probe(hash, matches);
    if (slot.location.value != kNone) return &slot.location;
    slot = {hash, location};
    return nullptr;
  }

  void Move(uint32_t hash, Location from, Location to) {
    Probe(hash, [&](Location location) { return location == from; }).location = to;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Slot {
    uint32_t hash = 0;
    Location location;
  };

  // Slots are nearly in the order of their hashes, so a rebuild accesses memory sequentially.
  size_t PlaceOf(uint32_t hash) const { return hash * slots_.size() >> 32; }

  // The slot that matches, or else the free one where it would be.
  Slot& Probe(uint32_t hash, const auto& matches) {
    for (size_t place = PlaceOf(hash);; place = place + 1 == slots_.size() ? 0 : place + 1) {
      Slot& slot = slots_[place];
      if (slot.location.value == kNone || (slot.hash == hash && matches(slot.location)))
        return slot;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace weir::operators
