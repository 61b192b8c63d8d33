#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "jobmanager/base/environment.h"
#include "jobmanager/store/journal.h"
#include "proto/control.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// Decides whether a job restarts after a failure or fails for good, and how long it backs off
// first. This is Flink's restart strategy.
class RestartPolicy {
 public:
  // The message with which the job must fail. Empty if it may restart.
  using Failure = std::optional<std::string>;

  // The arguments outlive the policy.
  RestartPolicy(const Environment& environment, Journal& journal)
      : environment_(environment), journal_(journal) {}

  // Both double the backoff. A completed checkpoint resets the backoff and the count of failures.
  Failure OnTaskFailed(const std::string& cause, bool permanent);
  Failure OnRestoreFailed(const std::string& cause, bool permanent);

  // A TaskManager has reported its own crash, and suspects this job's plug-ins. See CountCrash.
  Failure OnReportedCrash(const std::string& taskmanager, int64_t attempt,
                          const proto::ToJobManager::Crashed& crashed);

  // A TaskManager that ran this job's plug-ins has gone without reporting why. A plug-in that calls
  // _exit or uses up memory looks just like `kill -9`, so these crashes count against the job only
  // while it completes no checkpoint between them.
  Failure OnUnreportedCrash(const std::string& taskmanager, int64_t attempt);

  // The failures so far were not the job's fault, so it restarts at once.
  void ResetBackoff() { backoff_ = {}; }

  // The steady time before which the job must not restart.
  int64_t restart_at_ms() const { return backoff_.due_ms(); }

  int failures_since_checkpoint() const {
    return completed_at_failure_ == completed_checkpoints() ? backoff_.failures() : 0;
  }

 private:
  int64_t completed_checkpoints() const { return journal_.head().completed_checkpoints(); }

  const Environment& environment_;
  Journal& journal_;

  Backoff backoff_;
  int64_t completed_at_failure_ = 0;  // The number of checkpoints at the latest task failure.

  int unreported_crashes_ = 0;      // The number of attempts in a row that ended with one.
  int64_t crashed_attempt_ = 0;     // The latest of those attempts.
  int64_t completed_at_crash_ = 0;  // The number of checkpoints at that time.
};

// Adds to `crashes` that a TaskManager crashed during `attempt`, certainly or possibly because of
// the job's plug-ins. If the job must now fail, returns the number of attempts that have crashed.
//
// The count starts again only once the job has both completed a checkpoint and gone an hour without
// a crash. A checkpoint alone would miss a job that checkpoints between its crashes, and the hour
// alone would miss a job that takes long to reach the row that crashes it.
std::optional<int> CountCrash(int64_t attempt, bool certain, int64_t now_ms,
                              int64_t completed_checkpoints, proto::JobRecord::Crashes& crashes);

}  // namespace weir::jobmanager
