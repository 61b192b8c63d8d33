#include "state/timer_queue.h"

#include <queue>

#include "common/base/check.h"

namespace weir::state {
namespace {

// A bucket holds about a second.
constexpr int kBucketBits = 10;

// Enough to amortize a seek in every key group.
constexpr size_t kRefillTimers = 16'384;

bool Precedes(QueuedTimer timer, const std::pair<int64_t, std::string>& other) {
  return timer < QueuedTimer{other.first, other.second};
}

}  // namespace

TimerQueue::TimerQueue(StateTag tag, StateStore& store, ChangeSet& changes)
    : tag_(tag), store_(store), changes_(changes) {}

absl::Status TimerQueue::Open() {
  horizon_.emplace(kMinTime, "");
  return Refill();
}

std::string_view TimerQueue::KeyOf(Timer timer) {
  key_.Clear();
  AppendStatePrefix(KeyGroupOfStateKey(timer.owner), tag_, key_);
  key_.AppendSortable(timer.time);
  key_.AppendShort(timer.owner);
  return key_.view();
}

void TimerQueue::UpdateHead() {
  if (!buckets_.empty()) head_ = buckets_.begin()->second.earliest();
}

void TimerQueue::Insert(Timer timer, bool written) {
  const auto [place, is_new] = buckets_.try_emplace(timer.time >> kBucketBits);
  TimerBucket& bucket = place->second;
  if (!is_new) memory_bytes_ -= bucket.memory_bytes();
  bucket.Add(timer, written);
  memory_bytes_ += bucket.memory_bytes();
  if (place == buckets_.begin()) UpdateHead();
}

void TimerQueue::Add(int64_t time, std::string_view owner) {
  Insert({time, owner}, /*written=*/false);
}

absl::StatusOr<TimerQueue::Timer> TimerQueue::Pop() {
  WEIR_CHECK(head() != nullptr);
  popped_.Clear();
  popped_.AppendShort(head_.owner);
  const Timer timer{head_.time, popped_.view()};
  TimerBucket& bucket = buckets_.begin()->second;
  memory_bytes_ -= bucket.memory_bytes();
  if (bucket.Pop()) changes_.Delete(KeyOf(timer));
  if (bucket.empty()) {
    buckets_.erase(buckets_.begin());
  } else {
    memory_bytes_ += bucket.memory_bytes();
  }
  UpdateHead();
  if (horizon_ && (buckets_.empty() || !Precedes(head_, *horizon_))) WEIR_RETURN_IF_ERROR(Refill());
  WEIR_CHECK(timer.time <= next_time());
  return timer;
}

void TimerQueue::WriteBack() {
  for (auto& [number, bucket] : buckets_) {
    bucket.WriteBack([this](Timer timer) { changes_.Put(KeyOf(timer), {}); });
  }
}

void TimerQueue::LowerHorizon(Timer timer) {
  if (!horizon_ || Precedes(timer, *horizon_)) horizon_.emplace(timer.time, timer.owner);
}

void TimerQueue::Shrink(size_t bytes) {
  while (memory_bytes_ > bytes && buckets_.size() > 1) {
    const auto last = std::prev(buckets_.end());
    WEIR_CHECK(!last->second.has_unwritten());
    LowerHorizon(last->second.earliest());
    memory_bytes_ -= last->second.memory_bytes();
    buckets_.erase(last);
  }
  if (memory_bytes_ <= bytes) return;
  TimerBucket& bucket = buckets_.begin()->second;
  WEIR_CHECK(!bucket.has_unwritten());
  TimerBucket kept = bucket.TakeEarliest(bytes);
  if (!bucket.empty()) LowerHorizon(bucket.earliest());
  bucket = std::move(kept);
  memory_bytes_ = bucket.memory_bytes();
  UpdateHead();
}

// Popped timers may still be in the store, but they are before the horizon and so are skipped.
absl::Status TimerQueue::Refill() {
  ByteBuffer from;
  from.AppendSortable(horizon_->first);
  from.Append(horizon_->second);
  std::priority_queue<OwnedTimer> earliest;  // If it fills up, its top becomes the new horizon.
  const auto consider = [&](std::string_view key, std::string_view) {
    ByteReader in(key.substr(kStatePrefixBytes));
    const Timer timer{in.ReadSortable(), in.rest()};
    if (earliest.size() > kRefillTimers) {
      if (!Precedes(timer, earliest.top())) return false;
      earliest.pop();
    }
    earliest.emplace(timer.time, timer.owner);
    return true;
  };
  for (int group = store_.key_groups().first; group < store_.key_groups().end; ++group) {
    WEIR_RETURN_IF_ERROR(store_.Scan(group, tag_, from.view(), consider));
  }
  horizon_.reset();
  if (earliest.size() > kRefillTimers) {
    horizon_ = earliest.top();
    earliest.pop();
  }
  for (; !earliest.empty(); earliest.pop()) {
    Insert({earliest.top().first, earliest.top().second}, /*written=*/true);
  }
  return absl::OkStatus();
}

}  // namespace weir::state
