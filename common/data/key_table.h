#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/data/packed_entries.h"

namespace weir {

// A hash set of byte strings, each with a 32-bit tag. Entries get consecutive ids, so callers can
// keep their values in flat arrays. It is made for per-row work: nothing is allocated per entry,
// and the caller passes the hash, so that it can prefetch.
class KeyTable {
 public:
  struct Found {
    uint32_t id;
    bool is_new;
  };

  // The hash of an entry, from HashBytes of its bytes.
  static uint32_t HashOf(uint64_t bytes_hash, uint32_t tag = 0) {
    return static_cast<uint32_t>(bytes_hash) + tag * 0x9e3779b1U;
  }

  const PackedEntries& entries() const { return entries_; }
  uint32_t size() const { return entries_.size(); }
  size_t memory_bytes() const { return slots_.capacity() * sizeof(Slot) + entries_.memory_bytes(); }

  void Prefetch(uint32_t hash) const { __builtin_prefetch(slots_.data() + (hash & mask_)); }

  [[gnu::always_inline]] Found Insert(std::string_view bytes, uint32_t hash, uint32_t tag = 0) {
    if (size() >= mask_ / 2) [[unlikely]] {
      Reserve(size() + 1);
    }
    for (uint32_t place = hash & mask_;; place = (place + 1) & mask_) {
      Slot& slot = slots_[place];
      if (slot.id == kNone) {
        slot = {hash, size()};
        entries_.Add(tag, bytes);
        return {slot.id, true};
      }
      if (slot.hash == hash && entries_.tag(slot.id) == tag &&
          SameBytes(entries_.at(slot.id), bytes)) {
        return {slot.id, false};
      }
    }
  }

  // Adds an entry whose hash is not at hand.
  Found Insert(std::string_view bytes);

  void Reserve(size_t count);

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Slot {
    uint32_t hash = 0;
    uint32_t id = kNone;
  };

  void Place(Slot slot);

  std::vector<Slot> slots_;  // Linear probing, at most half full.
  uint32_t mask_ = 0;
  PackedEntries entries_;
};

}  // namespace weir
