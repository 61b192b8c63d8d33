#pragma once

#include <functional>
#include <utility>

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/store/journal.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// Does the work that remains once a job's terminal state is stored and its tasks have stopped:
//
//   commit the last checkpoint in the sinks ─▶ remove unneeded files ─▶ record the job as finalized
//
// A commit that fails is retried with a backoff, unless its error is permanent. If this process
// ends first, the next JobManager finalizes the job.
class JobFinalizer {
 public:
  // The references outlive the finalizer. It calls `on_outcome` once the job is finalized, and also
  // after each failed commit, so that a sink which is down does not keep the job from ending.
  JobFinalizer(Environment& environment, Journal& journal, const proto::JobPlan& plan,
               std::function<void()> on_outcome)
      : environment_(environment),
        journal_(journal),
        plan_(plan),
        on_outcome_(std::move(on_outcome)) {}

  void Start() {
    if (stage_ == Stage::kNotStarted) Commit();
  }

  // Retries a failed commit once its backoff has passed.
  void Advance(Wakeup& wakeup);

  // Why the latest commit failed, or OK.
  const absl::Status& error() const { return error_; }

 private:
  enum class Stage { kNotStarted, kCommitting, kCommitFailed, kCommitted };

  void Commit();
  void OnCommitted(const absl::Status& outcome);

  Environment& environment_;
  Journal& journal_;
  const proto::JobPlan& plan_;
  const std::function<void()> on_outcome_;
  Stage stage_ = Stage::kNotStarted;
  Backoff backoff_;
  absl::Status error_;
};

}  // namespace weir::jobmanager
