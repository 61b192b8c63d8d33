#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <absl/container/btree_map.h>

#include "common/base/status.h"
#include "common/time/clock.h"
#include "state/state_store.h"
#include "state/store/change_set.h"
#include "state/timer_bucket.h"

namespace weir::state {

// A priority queue of timers that spills to the store. Only the earliest need be in memory, and one
// that fires before the next write-back never reaches the store. Timers of one time are ordered by
// their owner, so the order is the same before and after a restore.
//
// A timer cannot be deleted: its owner ignores it when it fires. Equal timers are deduplicated.
class TimerQueue {
 public:
  using Timer = QueuedTimer;

  // Deletions gather in `changes`, which the caller writes after each WriteBack.
  TimerQueue(StateTag tag, StateStore& store, ChangeSet& changes);

  // Loads the earliest stored timers.
  absl::Status Open();

  size_t memory_bytes() const { return memory_bytes_; }

  // The earliest timer, or null. Valid until the next change.
  const Timer* head() const { return buckets_.empty() ? nullptr : &head_; }
  int64_t next_time() const { return head() != nullptr ? head()->time : kMaxTime; }

  void Add(int64_t time, std::string_view owner);

  // Removes and returns the head, which must exist. Its owner is valid until the next Pop.
  absl::StatusOr<Timer> Pop();

  // For prefetching: the owner of a timer that is about `places` behind the head, or else empty.
  std::string_view Upcoming(size_t places) const {
    return buckets_.empty() ? "" : buckets_.begin()->second.Upcoming(places);
  }

  // Adds the new timers to the changes.
  void WriteBack();

  // Evicts the latest timers, down to about `bytes`. Only right after WriteBack.
  void Shrink(size_t bytes);

 private:
  using OwnedTimer = std::pair<int64_t, std::string>;

  void Insert(Timer timer, bool written);
  void UpdateHead();
  void LowerHorizon(Timer timer);
  std::string_view KeyOf(Timer timer);
  absl::Status Refill();

  const StateTag tag_;
  StateStore& store_;
  ChangeSet& changes_;

  // Has every timer before the horizon, and at least one. Later timers may be only in the store.
  absl::btree_map<int64_t, TimerBucket> buckets_;
  std::optional<OwnedTimer> horizon_;  // Empty: the buckets have them all.
  Timer head_;
  size_t memory_bytes_ = 0;
  ByteBuffer popped_;
  ByteBuffer key_;
};

}  // namespace weir::state
