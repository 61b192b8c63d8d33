#include "operators/plugin/expiring_map.h"

#include <algorithm>

#include "common/time/clock.h"

namespace weir::operators {

int64_t ExpiringMap::ExpiryOf(const SortedMap::Cursor& entry) const {
  return ttl_ms_ == 0 ? kMaxTime : SaturatingAdd(entry.Read<int64_t>(), ttl_ms_);
}

bool ExpiringMap::Copy(const SortedMap::Cursor& entry, Entry& found) const {
  if (!entry || ExpiryOf(entry) <= now_ms_) return false;
  found.key = entry.key();
  found.value = entry.value().substr(ttl_ms_ == 0 ? 0 : sizeof(int64_t));
  return true;
}

bool ExpiringMap::Get(std::string_view key, Entry& found) { return Copy(map_.Find(key), found); }

bool ExpiringMap::Next(std::optional<std::string_view> after, Entry& found) {
  SortedMap::Cursor entry = after ? map_.After(*after) : map_.First();
  while (entry && ExpiryOf(entry) <= now_ms_) entry.Erase();
  return Copy(entry, found);
}

void ExpiringMap::Put(std::optional<std::string_view> key, std::string_view value) {
  std::string stamped;
  if (ttl_ms_ > 0) value = stamped.append(BytesOfNumbers(now_ms_)).append(value);
  if (key) return map_.Put(*key, value);
  map_.Append({}, value);
}

std::optional<int64_t> ExpiringMap::Sweep() {
  std::optional<int64_t> first_ms;
  for (SortedMap::Cursor entry = map_.First(); entry;) {
    if (const int64_t expiry_ms = ExpiryOf(entry); expiry_ms <= now_ms_) {
      entry.Erase();
    } else {
      first_ms = std::min(first_ms.value_or(kMaxTime), expiry_ms);
      entry.Next();
    }
  }
  return first_ms;
}

}  // namespace weir::operators
