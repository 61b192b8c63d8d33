#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "operators/testing/test_job.h"

namespace weir::operators {

// One node by itself, at any parallelism: batches in, checkpoint, restore, rows out. Any failure
// fails the test.
class OperatorHarness {
 public:
  OperatorHarness(proto::JobGraph graph, int node, size_t memory_bytes);

  TestJob& job() { return job_; }
  const proto::Node& node() { return job_.context().graph.nodes(node_); }
  RecordingOutput& output() { return output_; }

  // Partitions the rows by key. With `subtask`, only that one gets the batch.
  void Send(const Batch& batch, std::optional<int> subtask = std::nullopt);
  void RaiseWatermark(int64_t watermark) { Send(Batch::OfWatermark(watermark)); }

  // Moves the clock, and fires the timers that are then due.
  void Pass(int64_t span_ms);
  void Finish();

  // Returns the size of all the files that it holds.
  int64_t Checkpoint();

  // Goes back to the last checkpoint.
  void Restore(int parallelism = 1);

  // Of the first subtask.
  proto::NodeReport Report() const;

 private:
  TestJob job_;
  const int node_;
  RecordingOutput output_;
  std::vector<std::unique_ptr<Operator>> subtasks_;
};

}  // namespace weir::operators
