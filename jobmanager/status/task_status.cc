#include "jobmanager/status/task_status.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "common/graph/topology.h"
#include "common/time/clock.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

constexpr int kMaxSplitsShown = 64;

// Compares a task's latest report with an earlier one. A task that has ended has no rates.
class Rates {
 public:
  Rates(const Execution::Task& task, bool ended)
      : task_(task), span_ms_(ended ? 0 : task.report.elapsed_ms() - task.baseline.elapsed_ms()) {}

  double PerSecond(const proto::NodeReport& node,
                   int64_t (proto::NodeReport::*total)() const) const {
    const auto& earlier = task_.baseline.nodes();
    const auto was = std::ranges::find(earlier, node.node(), &proto::NodeReport::node);
    return 1000 * PerMs((node.*total)() - (was == earlier.end() ? 0 : (*was.*total)()));
  }

  double Busy(const proto::NodeReport& node) const {
    return std::min(PerSecond(node, &proto::NodeReport::busy_ms) / 1000, 1.0);
  }
  double busy() const {
    return std::min(PerMs(task_.report.busy_ms() - task_.baseline.busy_ms()), 1.0);
  }
  double backpressured() const {
    return std::min(PerMs(task_.report.backpressured_ms() - task_.baseline.backpressured_ms()),
                    1.0);
  }

 private:
  double PerMs(int64_t growth) const {
    return span_ms_ > 0 ? static_cast<double>(growth) / static_cast<double>(span_ms_) : 0;
  }

  const Execution::Task& task_;
  int64_t span_ms_;
};

proto::TaskStatus::State StateOf(proto::JobState job, const Execution::Task* task) {
  if (job == proto::FINISHED) return proto::TaskStatus::FINISHED;
  if (job == proto::FAILED) return proto::TaskStatus::FAILED;
  if (HasEnded(job)) return proto::TaskStatus::CANCELED;
  if (task == nullptr) return proto::TaskStatus::CREATED;
  return task->running ? proto::TaskStatus::RUNNING : proto::TaskStatus::DEPLOYING;
}

void AddOnce(const std::string& warning, google::protobuf::RepeatedPtrField<std::string>& list) {
  if (std::ranges::find(list, warning) == list.end()) *list.Add() = warning;
}

void AddSubtask(const proto::NodeReport& report, const Rates& rates, proto::OperatorStatus& sum) {
  sum.set_rows_in(sum.rows_in() + report.rows_in());
  sum.set_rows_out(sum.rows_out() + report.rows_out());
  sum.set_rows_in_per_second(sum.rows_in_per_second() +
                             rates.PerSecond(report, &proto::NodeReport::rows_in));
  sum.set_rows_out_per_second(sum.rows_out_per_second() +
                              rates.PerSecond(report, &proto::NodeReport::rows_out));
  sum.set_busy(std::max(sum.busy(), rates.Busy(report)));
  sum.set_backpressured(std::max(sum.backpressured(), rates.backpressured()));
  sum.set_state_memory_bytes(sum.state_memory_bytes() + report.state_memory_bytes());
  AddCounts(report.counts(), *sum.mutable_counts());

  const bool nothing_to_read = sum.kind() == "source" && report.split_count() == 0;
  if (!nothing_to_read && (!sum.has_watermark() || WatermarkOf(report) < sum.watermark())) {
    sum.set_watermark(WatermarkOf(report));
  }
  if (report.has_next_window() &&
      (!sum.has_next_window() || report.next_window().due_ms() < sum.next_window().due_ms())) {
    *sum.mutable_next_window() = report.next_window();
  }
  sum.set_split_count(sum.split_count() + report.split_count());
  sum.mutable_splits()->MergeFrom(report.splits());
  if (report.has_lag_rows()) sum.set_lag_rows(sum.lag_rows() + report.lag_rows());
  sum.set_skipped_files(sum.skipped_files() + report.skipped_files());
  sum.set_disconnected(sum.disconnected() || report.disconnected());
  sum.set_uncommitted_ms(std::max(sum.uncommitted_ms(), report.uncommitted_ms()));
  for (const std::string& warning : report.warnings()) AddOnce(warning, *sum.mutable_warnings());
}

void AddTask(const Execution::Task& task, proto::TaskStatus& row, proto::JobStatus& status) {
  const Rates rates(task, HasEnded(status.state()));
  row.set_taskmanager(task.taskmanager);
  row.set_drained(task.drained);
  row.set_busy(rates.busy());
  row.set_backpressured(rates.backpressured());
  if (!task.report.nodes().empty()) {
    const proto::NodeReport& head = task.report.nodes(0);
    row.set_rows_per_second(std::max(rates.PerSecond(head, &proto::NodeReport::rows_in),
                                     rates.PerSecond(head, &proto::NodeReport::rows_out)));
  }
  for (const proto::NodeReport& report : task.report.nodes()) {
    if (report.node() < 0 || report.node() >= status.operators_size()) continue;
    AddSubtask(report, rates, *status.mutable_operators(report.node()));
  }
}

// Sets the total only if every subtask has reported, since a dip would look like a counter reset.
void AddCommittedRows(const Execution& execution, proto::JobStatus& status) {
  std::map<int, std::vector<int64_t>> known;
  for (const Execution::Task& task : execution.tasks()) {
    for (const proto::NodeReport& report : task.report.nodes()) {
      if (report.has_committed_rows()) known[report.node()].push_back(report.committed_rows());
    }
  }
  for (int node = 0; node < status.operators_size(); ++node) {
    proto::OperatorStatus& sum = *status.mutable_operators(node);
    if (std::ssize(known[node]) != sum.parallelism()) continue;
    sum.set_committed_rows(std::reduce(known[node].begin(), known[node].end()));
  }
}

void Finish(proto::OperatorStatus& sum) {
  if (sum.disconnected()) sum.clear_lag_rows();
  if (sum.watermark() == kMinTime) sum.clear_watermark();
  auto& splits = *sum.mutable_splits();
  std::stable_sort(splits.pointer_begin(), splits.pointer_end(),
                   [](const proto::SplitReport* left, const proto::SplitReport* right) {
                     return WatermarkOf(*left) < WatermarkOf(*right);
                   });
  if (splits.size() > kMaxSplitsShown) {
    // Keep the splits that the diagnosis names, whatever their watermarks.
    std::stable_partition(splits.pointer_begin() + kMaxSplitsShown / 2, splits.pointer_end(),
                          [](const proto::SplitReport* split) {
                            return split->has_jump() || split->has_future_row();
                          });
    // Keep the split that is furthest ahead, which shows whether the others hold the watermark
    // back.
    int furthest = splits.size() - 1;
    while (furthest >= kMaxSplitsShown &&
           splits[furthest].activity() == proto::SplitReport::FINISHED)
      --furthest;
    splits.SwapElements(kMaxSplitsShown - 1, furthest);
    splits.DeleteSubrange(kMaxSplitsShown, splits.size() - kMaxSplitsShown);
  }
}

bool AllHaveReported(const Execution* execution) {
  return execution != nullptr && std::ranges::none_of(execution->tasks(), [](const auto& task) {
           return task.report.nodes().empty();
         });
}

}  // namespace

void DescribeTasks(const proto::JobGraph& graph, const Execution* execution,
                   proto::JobStatus& status) {
  for (const proto::Node& node : graph.nodes()) {
    proto::OperatorStatus& sum = *status.add_operators();
    sum.set_name(node.name());
    sum.set_kind(KindOf(node));
    sum.set_parallelism(node.parallelism());
    sum.mutable_counts();
  }
  for (const Chain& chain : Chains(graph)) {
    for (int subtask = 0; subtask < chain.parallelism; ++subtask) {
      const Execution::Task* task =
          execution == nullptr ? nullptr : &execution->tasks()[status.tasks_size()];
      proto::TaskStatus& row = *status.add_tasks();
      row.set_name(chain.name);
      row.set_subtask(subtask);
      row.set_state(StateOf(status.state(), task));
      for (const int node : chain.nodes) {
        if (!graph.nodes(node).internal()) row.add_operators(graph.nodes(node).name());
      }
      if (task != nullptr) AddTask(*task, row, status);
    }
  }
  if (execution != nullptr) AddCommittedRows(*execution, status);
  for (proto::OperatorStatus& sum : *status.mutable_operators()) {
    Finish(sum);
    AddCounts(sum.counts(), *status.mutable_counts());
    for (const std::string& warning : sum.warnings()) AddOnce(warning, *status.mutable_warnings());
  }
  if (!AllHaveReported(execution)) *status.mutable_counts() = status.checkpoints().counts();
}

void HideInternalOperators(const proto::JobGraph& graph, proto::JobStatus& status) {
  for (int node = graph.nodes_size() - 1; node >= 0; --node) {
    if (graph.nodes(node).internal()) status.mutable_operators()->DeleteSubrange(node, 1);
  }
}

}  // namespace weir::jobmanager
