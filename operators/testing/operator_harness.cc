#include "operators/testing/operator_harness.h"

#include <utility>

#include "common/data/key.h"
#include "common/graph/topology.h"
#include "common/testing/status.h"
#include "operators/factory.h"

namespace weir::operators {

OperatorHarness::OperatorHarness(proto::JobGraph graph, int node, size_t memory_bytes)
    : job_(std::move(graph), memory_bytes), node_(node) {
  Restore();
}

void OperatorHarness::Send(const Batch& batch, std::optional<int> subtask) {
  const auto& columns = InputOf(node(), batch.side).key_columns();
  BatchKeys keys(std::vector(columns.begin(), columns.end()));
  keys.Load(batch);
  const int groups = job_.context().graph.key_groups();
  const int count = static_cast<int>(subtasks_.size());
  for (int index = 0; index < count; ++index) {
    if (subtask.value_or(index) != index) continue;
    RowList own;
    for (uint32_t row = 0; row < batch.rows; ++row) {
      if (SubtaskOf(KeyGroupOf(keys.hash(row), groups), groups, count) == index) own.push_back(row);
    }
    ASSERT_OK(subtasks_[index]->Process(batch.Take(own)));
  }
}

void OperatorHarness::Pass(int64_t span_ms) {
  job_.clock().Advance(span_ms);
  for (const std::unique_ptr<Operator>& op : subtasks_) {
    if (op->next_timer_ms() > job_.clock().NowMs()) continue;
    ASSERT_OK(op->OnClock());
  }
}

void OperatorHarness::Finish() {
  RaiseWatermark(kMaxTime);
  for (const std::unique_ptr<Operator>& op : subtasks_) ASSERT_OK(op->Finish());
}

int64_t OperatorHarness::Checkpoint() {
  job_.Trigger();
  for (int index = 0; index < std::ssize(subtasks_); ++index) {
    EXPECT_OK(job_.Save(*subtasks_[index], node_, index));
  }
  job_.Complete();
  int64_t bytes = 0;
  for (const proto::SubtaskState& state : job_.context().restored) {
    for (const proto::StateFile& file : state.keyed().files()) bytes += file.size_bytes();
  }
  return bytes;
}

void OperatorHarness::Restore(int parallelism) {
  subtasks_.clear();
  job_.Restart();
  for (int index = 0; index < parallelism; ++index) {
    ASSERT_OK_AND_ASSIGN(
        std::unique_ptr<Operator> op,
        OpenDownstreamOperator({&job_.context(), node_, {index, parallelism}, &output_}));
    subtasks_.push_back(std::move(op));
  }
}

proto::NodeReport OperatorHarness::Report() const {
  proto::NodeReport report;
  subtasks_.front()->Report(report);
  return report;
}

}  // namespace weir::operators
