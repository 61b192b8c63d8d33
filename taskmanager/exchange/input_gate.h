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

// Merges a task's input channels into one stream of events. It combines their watermarks, aligns
// their barriers, and ends when all have ended. It returns credit to each sender as the task
// consumes its rows.
//
// Any thread may call Deliver. Only the task's thread may call the other methods.
class InputGate {
 public:
  // Neither may block.
  using GrantCredit = std::function<void(Credit)>;
  using Wake = std::function<void()>;

  // `grants` and `origins` have an entry for each channel.
  InputGate(std::vector<GrantCredit> grants, const std::vector<const Origin*>& origins,
            size_t budget_bytes, const Clock& clock, Wake wake);

  void Deliver(size_t channel, Event event);

  // The next event, if one is ready. Calling again means that the previous one has been processed.
  std::optional<Event> Next();

  void AbortCheckpoint(CheckpointId id) { aligner_.Close(id); }

  // How long the last barrier from Next waited for the slowest channel.
  int64_t alignment_us() const { return alignment_us_; }

 private:
  struct Channel {
    GrantCredit grant;
    Credit credit;
    int64_t consumed_rows = 0;
    bool opened = false;  // Its first Activity has arrived.
    bool ended = false;
  };

  // A batch that the task is working on.
  struct InProgress {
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
  void EmitActivityAndWatermark();

  const Clock& clock_;
  const Wake wake_;

  std::mutex mutex_;
  std::vector<std::deque<Event>> queues_ ABSL_GUARDED_BY(mutex_);

  std::vector<Channel> channels_;
  size_t unopened_;  // While above zero, only channels that have not opened are read.
  size_t turn_ = 0;
  std::deque<Event> ready_;
  std::optional<InProgress> in_progress_;
  std::optional<operators::Activity> emitted_activity_;
  int64_t emitted_watermark_ = kMinTime;
  ChannelWatermarks watermarks_;
  BarrierAligner aligner_;
  CreditWindow window_;
  int64_t aligning_since_us_ = 0;
  int64_t alignment_us_ = 0;
};

}  // namespace weir::taskmanager
