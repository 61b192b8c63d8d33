#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "state/sorted_map.h"

namespace weir::operators {

// One state of a process function, for one key: a SortedMap whose entries may expire. If they do,
// each value starts with the time at which it was written, so the time to live may change later.
//
// This is only a handle, which is cheap to make.
class ExpiringMap {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  // A `ttl_ms` of zero is for ever.
  ExpiringMap(state::StateTable& table, const state::StateKey& key, uint16_t space, int64_t ttl_ms,
              int64_t now_ms)
      : map_(table, key, space), ttl_ms_(ttl_ms), now_ms_(now_ms) {}

  // Both return whether there is such an entry that has not expired, and if so copy it to `found`.
  bool Get(std::string_view key, Entry& found);
  bool Next(std::optional<std::string_view> after, Entry& found);

  // With no key, it appends.
  void Put(std::optional<std::string_view> key, std::string_view value);

  // With no key, it erases all.
  void Erase(std::optional<std::string_view> key) { key ? map_.Erase(*key) : map_.Clear(); }

  // Removes what has expired. Returns when the first of the rest will, if there are any.
  std::optional<int64_t> Sweep();

 private:
  int64_t ExpiryOf(const state::SortedMap::Cursor& entry) const;
  bool Copy(const state::SortedMap::Cursor& entry, Entry& found) const;

  state::SortedMap map_;
  const int64_t ttl_ms_;
  const int64_t now_ms_;
};

}  // namespace weir::operators
