#include "operators/testing/test_job.h"

#include <algorithm>
#include <utility>

#include "common/graph/topology.h"
#include "common/testing/rows.h"
#include "connectors/upserts.h"
#include "state/snapshot/local_recovery_cache.h"

namespace weir::operators {

TestJob::TestJob(proto::JobGraph graph, size_t memory_bytes) : memory_(memory_bytes, 1) {
  context_.id = JobId("0123456789abcdef");
  context_.attempt = Attempt(1);
  context_.graph = std::move(graph);
  DecideExecution(context_.graph);
  connectors::MarkUpsertFeeds(context_.graph);
  context_.job_folder = *OpenStorage(folder_ / "storage");
  context_.recovery_cache =
      std::make_shared<state::LocalRecoveryCache>(folder_ / "cache", context_.job_folder);
  context_.work_folder = folder_.path();
  context_.memory = &memory_;
  context_.clock = &clock_;
}

void TestJob::Trigger() {
  barrier_ = {CheckpointId(barrier_.id.value() + 1), context_.restored_from};
  saved_.clear();
}

absl::Status TestJob::Save(Operator& op, int node, int subtask) {
  WEIR_RETURN_IF_ERROR(op.BeforeBarrier());
  WEIR_ASSIGN_OR_RETURN(std::optional<PendingState> pending, op.Snapshot(barrier_));
  if (!pending) return absl::OkStatus();
  if (pending->make_durable) WEIR_RETURN_IF_ERROR(pending->make_durable());
  if (pending->upload) WEIR_RETURN_IF_ERROR(pending->upload(pending->state).status());
  pending->state.set_state_name(context_.graph.nodes(node).state_name());
  pending->state.set_subtask(subtask);
  saved_.push_back(std::move(pending->state));
  return absl::OkStatus();
}

CheckpointId TestJob::Complete() {
  context_.restored = saved_;
  return context_.restored_from = barrier_.id;
}

void TestJob::Restart() { context_.attempt = Attempt(context_.attempt.value() + 1); }

absl::Status RecordingOutput::Emit(const Batch& batch) {
  for (std::string& row : Spell(batch)) rows.push_back(std::move(row));
  for (size_t row = 0; row < batch.rows; ++row) kinds.push_back(batch.kind(row));
  largest_batch_rows = std::max(largest_batch_rows, batch.rows);
  if (batch.times)
    times.insert(times.end(), batch.times->words().begin(), batch.times->words().end());
  if (!batch.watermarks.empty()) watermark = batch.watermarks.back().watermark;
  return absl::OkStatus();
}

absl::Status RecordingOutput::EmitSideOutput(const Batch& batch) {
  for (std::string& row : Spell(batch)) aside.push_back(std::move(row));
  return absl::OkStatus();
}

}  // namespace weir::operators
