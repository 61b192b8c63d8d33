#pragma once

#include <vector>

#include "common/testing/scratch_folder.h"
#include "operators/core/operator.h"

namespace weir::operators {

// Stands in for the daemons around operators: it gives them their context, takes their checkpoints
// into real storage, and hands those back to the next attempt.
class TestJob {
 public:
  explicit TestJob(proto::JobGraph graph, size_t memory_bytes = 256 << 20);

  JobContext& context() { return context_; }
  ManualClock& clock() { return clock_; }
  const ScratchFolder& folder() const { return folder_; }

  // Begins a checkpoint. Save adds an operator to it, and Complete makes it the one to restore.
  void Trigger();
  absl::Status Save(Operator& op, int node, int subtask);
  CheckpointId Complete();

  // Operators opened from now on belong to a new attempt.
  void Restart();

 private:
  ScratchFolder folder_;
  ManualClock clock_;
  state::MemoryBudget memory_;
  JobContext context_;
  Barrier barrier_;
  std::vector<proto::SubtaskState> saved_;
};

// Keeps what an operator emits.
class RecordingOutput final : public Output {
 public:
  absl::Status Emit(const Batch& batch) override;
  absl::Status EmitSideOutput(const Batch& batch) override;
  absl::Status EmitFailed(const Batch& batch) override { return EmitSideOutput(batch); }
  bool has_side_output() const override { return true; }
  absl::Status Sleep(int64_t /*span_us*/) override { return absl::OkStatus(); }

  // Spelled as in common/testing/rows.h.
  std::vector<std::string> rows;
  std::vector<std::string> aside;
  std::vector<RowKind> kinds;  // Of `rows`.
  std::vector<int64_t> times;
  size_t largest_batch_rows = 0;
  int64_t watermark = kMinTime;
};

}  // namespace weir::operators
