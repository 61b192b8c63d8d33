#pragma once

#include <cstdint>
#include <string_view>

#include "common/data/key.h"
#include "state/sorted_map.h"

namespace weir::state {

// Finds an entry of a SortedMap by its value, as a retraction must. It is a second map, from a
// value's hash and a sequence number to the entry's key.
class ValueIndex {
 public:
  ValueIndex(StateTable& table, const StateKey& key, uint16_t space) : index_(table, key, space) {}

  void Add(std::string_view key, std::string_view value) {
    index_.Append(BytesOfNumbers(HashBytes(value)), key);
  }

  // Finds the earliest entry of `entries` with `value`, removes it from the index only, and copies
  // its key to `key`. Returns false if there is none.
  bool Take(SortedMap& entries, std::string_view value, ByteBuffer& key) {
    const uint64_t hash = HashBytes(value);
    const std::string_view prefix = BytesOfNumbers(hash);
    for (auto at = index_.From(prefix); at && at.key().starts_with(prefix); at.Next()) {
      if (const auto entry = entries.Find(at.value()); !entry || entry.value() != value) continue;
      key.Clear();
      key.Append(at.value());
      at.Erase();
      return true;
    }
    return false;
  }

  void Clear() { index_.Clear(); }

 private:
  SortedMap index_;
};

}  // namespace weir::state
