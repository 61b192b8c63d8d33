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

// The chained operators of one task, connected to each other and to the task's output channels. A
// failure is prefixed with the name of the operator that caused it. Only the task's thread calls
// it.
class OperatorChain {
 public:
  // What the chain needs of its task.
  class Host {
   public:
    virtual ~Host() = default;

    virtual absl::StatusOr<std::unique_ptr<operators::Operator>> OpenOperator(
        const operators::OperatorContext& context) = 0;

    // Waits up to `span_us`, or until the task is woken. The wait counts as back pressure if it is
    // `for_credit`. Fails once the task is stopping.
    virtual absl::Status Block(int64_t span_us, bool for_credit) = 0;
  };

  OperatorChain(const operators::JobContext& job, const Chain& chain, int subtask,
                const OutputChannels& channels, Host& host, Stopwatch& stopwatch);
  ~OperatorChain();

  absl::Status Open();

  absl::Status Process(const Batch& batch);

  // Runs `action` as the work of the chain's first operator.
  absl::Status RunAsHead(const std::function<absl::Status()>& action);

  // Returns the time of the next timer.
  absl::StatusOr<int64_t> FireProcessingTimeTimers();

  absl::Status Finish();
  absl::Status BeforeBarrier();
  absl::StatusOr<std::vector<operators::PendingState>> Snapshot(operators::Barrier barrier);
  absl::Status OnCheckpointComplete(CheckpointId id);
  bool HasCommitted(CheckpointId id) const;
  absl::Status CheckBackgroundWork() const;

  // Sends `event` on every output channel.
  void Broadcast(const Event& event);

  bool has_credit() const;

  // The largest batch that a source should read, given the operators and the downstream credit.
  size_t max_batch_rows() const;

  void Report(proto::TaskReport& report) const;

 private:
  class ChainedOperator;

  // Counts the time of `action` as the operator's busy time, and names the operator in a failure.
  template <typename Action>
  absl::Status Run(ChainedOperator& chained, const Action& action);
  template <typename Action>
  absl::Status RunEach(const Action& action);

  const operators::JobContext& job_;
  const Subtask subtask_;
  Host& host_;
  Stopwatch& stopwatch_;
  std::vector<std::unique_ptr<Router>> routers_;
  std::vector<std::unique_ptr<ChainedOperator>> chained_;  // In topological order.
  bool failure_annotated_ = false;
};

}  // namespace weir::taskmanager
