#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/graph/topology.h"
#include "proto/control.pb.h"
#include "taskmanager/exchange/input_gate.h"
#include "taskmanager/task/checkpoint_writer.h"
#include "taskmanager/task/mailbox.h"
#include "taskmanager/task/operator_chain.h"

namespace weir::operators {
class SourceOperator;
}  // namespace weir::operators

namespace weir::taskmanager {

// One subtask of a chain, on a thread of its own. That thread owns the operators and their state;
// everything else reaches it through its mailbox or its input gate.
//
// A task runs until it fails or its job is stopping. At the end of its input it tells the
// JobManager, and goes on taking part in checkpoints.
class Task final : private OperatorChain::Host {
 public:
  // Must not block. Any thread may call it.
  using Send = std::function<void(proto::ToJobManager)>;

  Task(const operators::JobContext& job, Chain chain, proto::TaskId id, Send send);

  // The job must be stopping by now.
  ~Task() override;

  const proto::TaskId& id() const { return id_; }

  // Call these before Start. Deliver numbers the inputs in the order in which they were added. Each
  // `origin` must stay valid until CreateInputGate.
  size_t input_count() const { return grants_.size(); }
  void AddInput(InputGate::GrantCredit grant, const Origin& origin);
  OutputChannel& AddOutput(const Channel& channel, OutputChannel::Transmit transmit);
  void CreateInputGate();

  void Start();
  void Join();

  // Any thread may call these.
  void Deliver(size_t input, Event event) { gate_->Deliver(input, std::move(event)); }
  void TriggerCheckpoint(operators::Barrier barrier);
  void OnCheckpointComplete(CheckpointId id);
  void AbortCheckpoint(CheckpointId id);
  void AlignWatermark(std::optional<int64_t> slowest_other);
  void Fail(absl::Status status);
  void Wake() { mailbox_.Wake(); }
  proto::TaskReport LatestReport() const;

 private:
  absl::StatusOr<std::unique_ptr<operators::Operator>> OpenOperator(
      const operators::OperatorContext& context) override;
  absl::Status Block(int64_t span_us, bool for_credit) override;

  void Run();
  absl::Status Loop();

  // Both return how many microseconds may pass before the next step.
  absl::StatusOr<int64_t> StepSource();
  absl::StatusOr<int64_t> StepGate();

  absl::Status On(const Batch& batch) { return operators_->Process(batch); }
  absl::Status On(operators::Barrier barrier);
  absl::Status On(operators::Activity activity);
  absl::Status On(EndOfRows end);

  bool halted() const { return halted_by_ > aborted_; }
  void ReportCommits();
  void ReportWatermark(int group, std::optional<int64_t> watermark);
  void RefreshReport();
  void SendToJobManager(proto::ToJobManager message);
  void SendWithReport(proto::ToJobManager message);

  const operators::JobContext& job_;
  const Clock& clock_;
  const Chain chain_;
  const bool keyed_;  // Whether any of its operators has keyed state.
  const proto::TaskId id_;
  const Send send_;

  Mailbox mailbox_;
  std::vector<InputGate::GrantCredit> grants_;
  std::vector<const Origin*> origins_;
  std::unique_ptr<InputGate> gate_;  // Null for a source.
  std::vector<std::unique_ptr<OutputChannel>> outputs_;
  OutputChannels outputs_by_target_;

  // Only the task's thread touches these.
  std::unique_ptr<OperatorChain> operators_;
  std::unique_ptr<CheckpointWriter> checkpoints_;
  std::deque<CheckpointId> committing_;  // Completed, but the sinks are still committing.
  operators::SourceOperator* source_ = nullptr;
  std::optional<operators::Activity> activity_;
  bool drained_ = false;
  CheckpointId last_barrier_;
  CheckpointId completed_;
  // A task stops processing after the barrier of a stop-with-savepoint, unless that checkpoint is
  // aborted. These are two ids and not a flag, since the abort can arrive before the barrier.
  CheckpointId halted_by_;
  CheckpointId aborted_;
  bool blocked_ = false;  // An operator has waited on the mailbox during this turn of the loop.
  Stopwatch stopwatch_;
  const int64_t started_us_;
  int64_t backpressured_us_ = 0;
  int64_t next_report_us_ = 0;

  mutable std::mutex report_mutex_;
  proto::TaskReport report_ ABSL_GUARDED_BY(report_mutex_);

  std::thread thread_;
};

}  // namespace weir::taskmanager
