#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "operators/core/keyed_state.h"

namespace weir::operators {

// One state of a process function, for one key: a SortedMap whose entries may expire. With a TTL,
// each value starts with its write time, so that the TTL can be changed later.
class ExpiringMap {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  // A `ttl_ms` of zero means no expiry.
  ExpiringMap(StateTable& table, const StateKey& key, uint16_t space, int64_t ttl_ms,
              int64_t now_ms)
      : map_(table, key, space), ttl_ms_(ttl_ms), now_ms_(now_ms) {}

  // Both return whether there is such an entry that has not expired, and if so copy it to `found`.
  bool Get(std::string_view key, Entry& found);
  bool Next(std::optional<std::string_view> after, Entry& found);

  // With no key, it appends.
  void Put(std::optional<std::string_view> key, std::string_view value);

  // With no key, it erases all.
  void Erase(std::optional<std::string_view> key) { key ? map_.Erase(*key) : map_.Clear(); }

  // Removes expired entries. Returns the next expiry time, if any entry is left.
  std::optional<int64_t> Sweep();

 private:
  int64_t ExpiryOf(const SortedMap::Cursor& entry) const;
  bool Copy(const SortedMap::Cursor& entry, Entry& found) const;

  SortedMap map_;
  const int64_t ttl_ms_;
  const int64_t now_ms_;
};

}  // namespace weir::operators
