#pragma once

#include <deque>

#include "jobmanager/base/environment.h"
#include "jobmanager/scheduler/execution.h"
#include "jobmanager/status/job_details.h"

namespace weir::jobmanager {

// Keeps a job's throughput over the last five minutes, and a sample of its latest output. Both
// survive the job's restarts, but are kept only in memory.
class ActivityLog {
 public:
  explicit ActivityLog(const Clock& clock) : clock_(clock) {}

  // `execution` runs `graph`, or is null while the job has no tasks.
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
