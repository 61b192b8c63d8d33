#pragma once

#include <algorithm>
#include <vector>

#include "common/base/check.h"
#include "common/base/ids.h"

namespace weir::taskmanager {

// Lines up checkpoint barriers across a task's channels, so that a snapshot reflects every row sent
// before the barrier and none sent after it.
class BarrierAligner {
 public:
  enum class Progress { kStale, kBegun, kWaiting, kAligned };

  explicit BarrierAligner(size_t channel_count) : blocked_(channel_count) {}

  // Blocks `channel` until every channel has delivered `id`. A newer id abandons the pending
  // checkpoint, which can then never finish.
  Progress OnBarrier(size_t channel, CheckpointId id) {
    WEIR_CHECK(!blocked_[channel]);
    if (id <= last_closed_ || id < pending_) return Progress::kStale;
    const bool begun = id > pending_;
    if (begun) {
      Unblock();
      pending_ = id;
    }
    blocked_[channel] = true;
    if (std::ranges::count(blocked_, false) > 0) {
      return begun ? Progress::kBegun : Progress::kWaiting;
    }
    Close(id);
    return Progress::kAligned;
  }

  // Stops aligning checkpoint `id` and all earlier ones. Their barriers are stale from now on.
  void Close(CheckpointId id) {
    last_closed_ = std::max(last_closed_, id);
    if (pending_ <= id) Unblock();
  }

  // While true, the caller must leave `channel` unread.
  bool IsBlocked(size_t channel) const { return blocked_[channel]; }

 private:
  void Unblock() { blocked_.assign(blocked_.size(), false); }

  CheckpointId pending_;
  CheckpointId last_closed_;
  std::vector<bool> blocked_;
};

}  // namespace weir::taskmanager
