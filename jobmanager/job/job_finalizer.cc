#include "jobmanager/job/job_finalizer.h"

#include "common/base/log.h"
#include "jobmanager/store/commit_on_recovery.h"

namespace weir::jobmanager {

void JobFinalizer::Advance(Wakeup& wakeup) {
  if (stage_ != Stage::kCommitFailed || IsPermanent(error_)) return;
  if (wakeup.Reached(backoff_.due_ms())) Commit();
}

void JobFinalizer::Commit() {
  stage_ = Stage::kCommitting;
  journal_.WithStore(
      [this, plan = plan_, record = journal_.durable()](JobStore& store) {
        return CommitEndedJob(environment_.connectors, journal_.job(), store, plan, record);
      },
      [this](const absl::Status& outcome) { OnCommitted(outcome); });
}

void JobFinalizer::OnCommitted(const absl::Status& outcome) {
  if (!outcome.ok()) {
    stage_ = Stage::kCommitFailed;
    error_ = Annotate(outcome, "the output of its last checkpoint may not be committed");
    backoff_.Fail(environment_.clock);
    log::Warning("Job {}: {}", journal_.head().name(), MessageOf(error_));
    return on_outcome_();
  }
  stage_ = Stage::kCommitted;
  error_ = absl::OkStatus();
  // Sweep first, because the next JobManager does nothing more for a job that is finalized.
  journal_.Sweep([this] {
    journal_.RecordFinalized();
    journal_.Append(on_outcome_);
  });
}

}  // namespace weir::jobmanager
