#include "state/timer_bucket.h"

#include <algorithm>
#include <string>

namespace weir::state {

void TimerBucket::Add(QueuedTimer timer, bool written) {
  uint64_t prefix = 0;
  CopyBytes(timer.owner.substr(0, sizeof prefix), reinterpret_cast<char*>(&prefix));
  added_.push_back({timer.time, __builtin_bswap64(prefix), owners_.size(),
                    static_cast<uint32_t>(timer.owner.size()), written});
  owners_.AppendShort(timer.owner);
  has_unwritten_ = has_unwritten_ || !written;
  if (!sorted_.empty()) {
    std::ranges::push_heap(added_, later());
  } else if (IsLater(added_.front(), added_.back())) {
    std::swap(added_.front(), added_.back());
  }
  // Compact now and then, or duplicates and the owners of popped timers would pile up.
  constexpr size_t kMinAddsToCompact = 16 << 10;
  if (++adds_ >= std::max(kMinAddsToCompact, 2 * sorted_.size())) Compact();
}

void TimerBucket::Compact() {
  std::ranges::sort(added_, later());
  std::vector<Entry> added = std::exchange(added_, {});
  if (const auto middle = std::ssize(sorted_); middle == 0) {
    sorted_ = std::move(added);
  } else {
    sorted_.insert(sorted_.end(), added.begin(), added.end());
    std::ranges::inplace_merge(sorted_, sorted_.begin() + middle, later());
  }
  adds_ = 0;

  size_t kept = 0;
  size_t owner_bytes = 0;
  for (const Entry& entry : sorted_) {
    if (kept > 0 && !IsLater(sorted_[kept - 1], entry)) {
      sorted_[kept - 1].written = sorted_[kept - 1].written || entry.written;
    } else {
      owner_bytes += entry.size;
      sorted_[kept++] = entry;
    }
  }
  sorted_.resize(kept);
  if (owner_bytes >= owners_.size() / 2) return;
  ByteBuffer owners;
  owners.Reserve(owner_bytes);
  for (Entry& entry : sorted_) {
    owners.AppendShort(View(entry).owner);
    entry.offset = owners.size() - entry.size;
  }
  owners_ = std::move(owners);
}

TimerBucket::Entry TimerBucket::PopEntry() {
  const bool from_added = takes_added();
  if (from_added) std::ranges::pop_heap(added_, later());
  std::vector<Entry>& from = from_added ? added_ : sorted_;
  const Entry entry = from.back();
  from.pop_back();
  return entry;
}

bool TimerBucket::Pop() {
  if (sorted_.empty()) Compact();
  Entry entry = PopEntry();
  while (!empty() && earliest() == View(entry)) entry.written = PopEntry().written || entry.written;
  return entry.written;
}

TimerBucket TimerBucket::TakeEarliest(size_t bytes) {
  TimerBucket taken;
  for (size_t taken_bytes = sizeof taken; !empty();) {
    const QueuedTimer timer = earliest();
    taken_bytes += 2 * (sizeof(Entry) + timer.owner.size());  // Buffers grow by doubling.
    if (taken_bytes > bytes && !taken.empty()) break;
    const std::string owner(timer.owner);
    taken.Add({timer.time, owner}, Pop());
  }
  return taken;
}

}  // namespace weir::state
