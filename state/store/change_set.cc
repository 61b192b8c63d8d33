#include "state/store/change_set.h"

#include <algorithm>
#include <utility>

namespace weir::state {
namespace {

// The eight bytes from `depth` on, with zeros for those past the end.
uint64_t PrefixOf(std::string_view key, size_t depth) {
  key.remove_prefix(std::min(depth, key.size()));
  if (key.size() >= sizeof(uint64_t)) return __builtin_bswap64(LoadWord<uint64_t>(key.data()));
  uint64_t prefix = 0;
  key.copy(reinterpret_cast<char*>(&prefix), key.size());
  return __builtin_bswap64(prefix);
}

}  // namespace

void ChangeSet::Reserve(size_t count, size_t bytes) {
  changes_.reserve(changes_.size() + count);
  bytes_.Reserve(bytes_.size() + bytes);
}

void ChangeSet::Add(std::string_view key, Kind kind, uint64_t value) {
  changes_.push_back(
      {PrefixOf(key, 0), bytes_.size(), value, static_cast<uint32_t>(key.size()), kind});
  bytes_.Append(key);
}

void ChangeSet::Put(std::string_view key, std::string_view value) {
  Add(key, Kind::kPut, value.size());
  bytes_.Append(value);
}

void ChangeSet::PutShared(std::string_view key, std::shared_ptr<const ByteBuffer> value) {
  Add(key, Kind::kPutShared, shared_.size());
  shared_.push_back(std::move(value));
}

void ChangeSet::Delete(std::string_view key) { Add(key, Kind::kDelete, 0); }

// A radix sort on eight bytes at a time. The keys are equal up to `depth`, and `prefix` holds their
// next eight bytes. Keys often share long prefixes, which a comparison sort would read many times.
void ChangeSet::Sort(std::span<Change> changes, size_t depth) const {
  constexpr size_t kMaxDepth = 256;
  constexpr size_t kMinRadixKeys = 8;
  if (!std::ranges::is_sorted(changes, {}, &Change::prefix)) {
    std::ranges::sort(changes, {}, &Change::prefix);
  }
  depth += sizeof(uint64_t);
  while (!changes.empty()) {
    size_t count = 1;
    while (count < changes.size() && changes[count].prefix == changes[0].prefix) ++count;
    const std::span<Change> tied = changes.first(count);
    changes = changes.subspan(count);
    if (count >= kMinRadixKeys && depth < kMaxDepth) {
      const uint64_t prefix = tied[0].prefix;
      for (Change& change : tied) change.prefix = PrefixOf(KeyOf(change), depth);
      Sort(tied, depth);
      for (Change& change : tied) change.prefix = prefix;
    } else if (count > 1) {
      std::ranges::sort(
          tied, {}, [&](const Change& change) { return std::pair(KeyOf(change), change.offset); });
    }
  }
}

absl::Status ChangeSet::ForEachSorted(const Visitor& visit) {
  constexpr size_t kAhead = 8;
  Sort(changes_, 0);
  for (size_t i = 0; i < changes_.size(); ++i) {
    if (i + kAhead < changes_.size()) __builtin_prefetch(KeyOf(changes_[i + kAhead]).data());
    const auto [key, value] = at(i);
    if (i + 1 < changes_.size() && KeyOf(changes_[i + 1]) == key) continue;
    WEIR_RETURN_IF_ERROR(visit(key, value));
  }
  return absl::OkStatus();
}

}  // namespace weir::state
