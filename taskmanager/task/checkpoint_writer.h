#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "common/base/worker.h"
#include "operators/core/operator.h"
#include "proto/control.pb.h"

namespace weir::taskmanager {

// Runs the asynchronous phase of a task's checkpoints on its own thread. It makes each snapshot
// durable, and then acknowledges or declines the checkpoint. It must be destroyed before the task's
// operators.
class CheckpointWriter {
 public:
  using Send = std::function<void(proto::ToJobManager)>;
  using Fail = std::function<void(absl::Status)>;

  CheckpointWriter(Send send, Fail fail);

  // `acknowledge` has the checkpoint's id, and the timings of the synchronous phase.
  void Write(proto::ToJobManager::Acknowledge acknowledge,
             std::vector<operators::PendingState> states);

  // Skips the uploads of checkpoint `id` and earlier ones, unless they have begun.
  void Abort(CheckpointId id) { aborted_ = id.value(); }

 private:
  void Finish(proto::ToJobManager::Acknowledge acknowledge,
              std::vector<operators::PendingState> states);

  const Send send_;
  const Fail fail_;
  std::atomic<int64_t> aborted_ = 0;
  bool failed_ = false;  // Output may have been lost, so no later checkpoint may be acknowledged.
  Worker worker_{"checkpoint"};
};

}  // namespace weir::taskmanager
