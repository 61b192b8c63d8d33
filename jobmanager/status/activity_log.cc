#include "jobmanager/status/activity_log.h"

#include <algorithm>
#include <utility>

#include "jobmanager/status/task_status.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kPointEveryMs = 1'000;
constexpr size_t kPointsKept = 300;
constexpr int kRowsKept = 20;

ThroughputPoint MeasureThroughput(const proto::JobGraph& graph, const Execution* execution) {
  proto::JobStatus status;
  DescribeTasks(graph, execution, status);
  ThroughputPoint point;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::OperatorStatus& node = status.operators(index);
    if (graph.nodes(index).has_source()) point.read_per_second += node.rows_out_per_second();
    if (graph.nodes(index).has_sink()) point.written_per_second += node.rows_in_per_second();
    if (node.has_lag_rows()) point.lag_rows = point.lag_rows.value_or(0) + node.lag_rows();
  }
  return point;
}

// A sink's sample is replaced whole. Rows of two attempts side by side could look like repeats.
void RefreshSamples(const proto::JobGraph& graph, const Execution* execution,
                    OutputSamples& samples) {
  if (execution == nullptr) return;
  OutputSamples fresh;
  for (const Execution::Task& task : execution->tasks()) {
    for (const proto::NodeReport& report : task.report.nodes()) {
      if (report.node() < 0 || report.node() >= graph.nodes_size()) continue;
      for (const proto::SampleRow& row : report.sample()) {
        fresh[graph.nodes(report.node()).name()].push_back(row);
      }
    }
  }
  for (auto& [sink, rows] : fresh) {
    std::ranges::stable_sort(rows, {}, &proto::SampleRow::at_ms);
    if (rows.size() > kRowsKept) rows.erase(rows.begin(), rows.end() - kRowsKept);
    samples[sink] = std::move(rows);
  }
}

}  // namespace

void ActivityLog::Advance(Wakeup& wakeup, const proto::JobGraph& graph,
                          const Execution* execution) {
  if (!wakeup.Reached(due_ms_)) return;
  due_ms_ = clock_.SteadyMs() + kPointEveryMs;
  wakeup.Reached(due_ms_);
  if (throughput_.size() == kPointsKept) throughput_.pop_front();
  throughput_.emplace_back(MeasureThroughput(graph, execution)).at_ms = clock_.NowMs();
  KeepSamples(graph, execution);
}

void ActivityLog::KeepSamples(const proto::JobGraph& graph, const Execution* execution) {
  RefreshSamples(graph, execution, samples_);
}

void ActivityLog::Describe(const proto::JobGraph& graph, const Execution* execution,
                           JobDetails& details) const {
  details.throughput.assign(throughput_.begin(), throughput_.end());
  details.samples = samples_;
  RefreshSamples(graph, execution, details.samples);
}

}  // namespace weir::jobmanager
