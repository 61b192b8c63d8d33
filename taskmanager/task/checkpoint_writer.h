#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "common/base/worker.h"
#include "operators/core/operator.h"
#include "proto/control.pb.h"

namespace weir::taskmanager {

// The asynchronous half of a task's checkpoints. On a thread of its own it makes each snapshot
// durable, and then acknowledges or declines it. It is destroyed before the task's operators.
class CheckpointWriter {
 public:
  using Send = std::function<void(proto::ToJobManager)>;
  using Fail = std::function<void(absl::Status)>;

  CheckpointWriter(Send send, Fail fail);

  // `acknowledge` names the checkpoint, and has the timings of its synchronous half.
  void Write(proto::ToJobManager::Acknowledge acknowledge,
             std::vector<operators::PendingState> states);

  // Spares the uploads of checkpoint `id` and earlier ones, if they have not begun.
  void Abort(CheckpointId id) { aborted_ = id.value(); }

 private:
  void Finish(proto::ToJobManager::Acknowledge acknowledge,
              std::vector<operators::PendingState> states);

  const Send send_;
  const Fail fail_;
  std::atomic<int64_t> aborted_ = 0;
  bool failed_ = false;  // Output may be lost, so no later checkpoint may vouch for it.
  Worker worker_{"checkpoint"};
};

}  // namespace weir::taskmanager
