#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "common/graph/topology.h"
#include "operators/core/operator.h"
#include "taskmanager/exchange/router.h"
#include "taskmanager/task/stopwatch.h"

namespace weir::taskmanager {

// A task's channels to other tasks: by receiving node and input, then by receiving subtask.
using OutputChannels = std::map<std::pair<int, int>, std::vector<OutputChannel*>>;

// The operators of one task, wired to each other and to its output channels. A failure comes out
// of it with the name of the operator that it began in. Only the task's thread calls it.
class OperatorChain {
 public:
  // What the chain needs of its task.
  class Host {
   public:
    virtual ~Host() = default;

    virtual absl::StatusOr<std::unique_ptr<operators::Operator>> OpenOperator(
        const operators::OperatorContext& context) = 0;

    // Waits that long at most; less if credit comes. Fails once the task is stopping.
    virtual absl::Status Block(int64_t span_us, bool for_credit) = 0;
  };

  OperatorChain(const operators::JobContext& job, const Chain& chain, int subtask,
                const OutputChannels& channels, Host& host, Stopwatch& stopwatch);
  ~OperatorChain();

  absl::Status Open();

  absl::Status Process(const Batch& batch);

  // Runs `action` as the work of the chain's first operator.
  absl::Status AsHead(const std::function<absl::Status()>& action);

  // Calls OnClock on the operators that are due, and returns when the next is.
  absl::StatusOr<int64_t> RingAlarms();

  absl::Status Finish();
  absl::Status BeforeBarrier();
  absl::StatusOr<std::vector<operators::PendingState>> Snapshot(operators::Barrier barrier);
  absl::Status OnCheckpointComplete(CheckpointId id);
  bool HasCommitted(CheckpointId id) const;
  absl::Status CheckBackgroundWork() const;

  // Sends `event` on every output channel.
  void Broadcast(const Event& event);

  bool has_credit() const;

  // The most rows that a batch should have, for the sake of all that comes after.
  size_t appetite_rows() const;

  void Report(proto::TaskReport& report) const;

 private:
  class Station;

  template <typename Action>
  absl::Status Run(Station& station, const Action& action);

  const operators::JobContext& job_;
  const Subtask subtask_;
  Host& host_;
  Stopwatch& stopwatch_;
  std::vector<std::unique_ptr<Router>> routers_;
  std::vector<std::unique_ptr<Station>> stations_;  // Each after its input.
  bool failure_named_ = false;
};

}  // namespace weir::taskmanager
