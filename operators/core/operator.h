#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/status.h"
#include "common/data/batch.h"
#include "common/storage/storage.h"
#include "common/time/clock.h"
#include "operators/core/control_events.h"
#include "proto/checkpoint.pb.h"
#include "proto/report.pb.h"
#include "state/memory_budget.h"

namespace weir::state {
class LocalRecoveryCache;
}  // namespace weir::state

namespace weir::operators {

// Where an operator's results go: to the operators chained after it, and to other tasks.
// A call may wait for a slow receiver, and fails if one fails or the task is stopping.
class Output {
 public:
  virtual ~Output() = default;

  virtual absl::Status Emit(const Batch& batch) = 0;

  // The side output, for late or bad rows.
  virtual absl::Status EmitSideOutput(const Batch& batch) = 0;
  virtual bool has_side_output() const = 0;

  // Rows on which an expression failed.
  virtual absl::Status EmitFailed(const Batch& batch) = 0;

  // Blocks the task, for a rate limit.
  virtual absl::Status Sleep(int64_t span_us) = 0;
};

// What all the operators of one deployment share. It outlives them.
struct JobContext {
  JobId id;
  Attempt attempt;
  proto::JobGraph graph;
  CheckpointId restored_from;
  std::vector<proto::SubtaskState> restored;  // Of every node and subtask.
  std::shared_ptr<Storage> job_folder;
  std::shared_ptr<state::LocalRecoveryCache> recovery_cache;
  std::string work_folder;
  state::MemoryBudget* memory = nullptr;
  const Clock* clock = nullptr;
  std::atomic<bool> stopping = false;
};

struct OperatorContext {
  const proto::Node& node() const { return job->graph.nodes(node_index); }
  Schema input_schema() const;

  // The checkpointed states of all the node's subtasks, at the old parallelism.
  std::vector<const proto::SubtaskState*> restored() const;

  // This subtask's share of the restored counts.
  proto::RowCounts restored_counts() const;

  const JobContext* job = nullptr;
  int node_index = 0;
  Subtask subtask;
  Output* output = nullptr;
};

// An operator's state at a barrier. The slow steps run later, on another thread, while rows flow.
struct PendingState {
  proto::SubtaskState state;
  // If set, always runs. Its failure fails the task.
  std::function<absl::Status()> make_durable;
  // If set, writes to storage, completes `state` and returns the bytes it copied. Its failure fails
  // only the checkpoint.
  std::function<absl::StatusOr<int64_t>(proto::SubtaskState&)> upload;
};

// One subtask of one node. Only its task's thread calls it, and any failure ends the task.
class Operator {
 public:
  virtual ~Operator() = default;

  // Emits all results of `batch`, and forwards its watermarks, before it returns.
  virtual absl::Status Process(const Batch& batch) = 0;

  // The processing time at which OnClock is due.
  virtual int64_t next_timer_ms() const { return kMaxTime; }
  virtual absl::Status OnClock() { return absl::OkStatus(); }

  // No more rows will come. Checkpoints still may.
  virtual absl::Status Finish() { return absl::OkStatus(); }

  // The last chance to emit rows that the checkpoint is to cover. Snapshot follows.
  virtual absl::Status BeforeBarrier() { return absl::OkStatus(); }

  // Empty for an operator without state.
  virtual absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier /*barrier*/) {
    return std::nullopt;
  }
  virtual absl::Status OnCheckpointComplete(CheckpointId /*id*/) { return absl::OkStatus(); }

  // For an operator that commits in the background: whether the commit for checkpoint `id` is done,
  // and any permanent failure.
  virtual bool HasCommitted(CheckpointId /*id*/) const { return true; }
  virtual absl::Status failure() const { return absl::OkStatus(); }

  // The largest batch that it can process without delaying a barrier for long.
  virtual size_t max_batch_rows() const { return SIZE_MAX; }

  // May be called from within the operator's own call to its Output.
  virtual void Report(proto::NodeReport& /*report*/) const {}
};

using OpenedOperator = absl::StatusOr<std::unique_ptr<Operator>>;

}  // namespace weir::operators
