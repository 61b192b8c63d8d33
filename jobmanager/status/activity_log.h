#pragma once

#include <deque>

#include "jobmanager/base/environment.h"
#include "jobmanager/scheduler/execution.h"
#include "jobmanager/status/job_details.h"

namespace weir::jobmanager {

// Remembers what a job's reports tell only of the moment: its throughput over the last five
// minutes, and its latest output, also from before a restart. Nothing of it is stored.
class ActivityLog {
 public:
  explicit ActivityLog(const Clock& clock) : clock_(clock) {}

  // In each, `execution` is that of `graph`, or null while the job has no tasks.
  void Advance(Wakeup& wakeup, const proto::JobGraph& graph, const Execution* execution);
  void KeepSamples(const proto::JobGraph& graph, const Execution* execution);
  void Describe(const proto::JobGraph& graph, const Execution* execution,
                JobDetails& details) const;

 private:
  const Clock& clock_;
  int64_t due_ms_ = kMinTime;
  std::deque<ThroughputPoint> throughput_;
  OutputSamples samples_;
};

}  // namespace weir::jobmanager
