#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/time/clock.h"
#include "taskmanager/exchange/barrier_aligner.h"
#include "taskmanager/exchange/channel_watermarks.h"
#include "taskmanager/exchange/credit_window.h"
#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// Makes one stream of a task's channels: one watermark, aligned barriers, one end. It hands out
// credit as the task gets through its rows.
//
// Any thread may Deliver. The rest is for the task's own.
class InputGate {
 public:
  // Neither may block.
  using Grant = std::function<void(Credit)>;
  using Wake = std::function<void()>;

  // `grants` and `origins` have an entry for each channel.
  InputGate(std::vector<Grant> grants, const std::vector<const Origin*>& origins,
            size_t budget_bytes, const Clock& clock, Wake wake);

  void Deliver(size_t channel, Event event);

  // The next event, if one is ready. Calling again means that the task is done with the last.
  std::optional<Event> Next();

  void AbortCheckpoint(CheckpointId id) { aligner_.Settle(id); }

  // How long the last barrier from Next waited for the slowest channel.
  int64_t alignment_us() const { return alignment_us_; }

 private:
  struct Channel {
    Grant grant;
    Credit credit;
    int64_t taken_rows = 0;
    bool heard = false;
    bool ended = false;
  };

  // A batch that the task is working on.
  struct Lent {
    size_t channel;
    int64_t rows;
    size_t bytes;
    int64_t since_us;
  };

  void ReturnCredit();
  bool IsReadable(size_t channel) const;
  std::optional<std::pair<size_t, Event>> Pop();
  void On(size_t channel, Batch batch);
  void On(size_t channel, operators::Barrier barrier);
  void On(size_t channel, operators::Activity activity);
  void On(size_t channel, EndOfRows end);
  void AnnounceTime();

  const Clock& clock_;
  const Wake wake_;

  std::mutex mutex_;
  std::vector<std::deque<Event>> queues_ ABSL_GUARDED_BY(mutex_);

  std::vector<Channel> channels_;
  size_t unheard_;
  size_t turn_ = 0;
  std::deque<Event> ready_;
  std::optional<Lent> lent_;
  std::optional<operators::Activity> announced_;
  ChannelTimes times_;
  BarrierAligner aligner_;
  CreditWindow window_;
  int64_t aligning_since_us_ = 0;
  int64_t alignment_us_ = 0;
};

}  // namespace weir::taskmanager
