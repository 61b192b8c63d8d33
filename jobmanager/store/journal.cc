#include "jobmanager/store/journal.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "jobmanager/store/commit_on_recovery.h"

namespace weir::jobmanager {

Journal::Journal(Environment& environment, JobId job, std::shared_ptr<JobStore> store,
                 const proto::JobRecord& record)
    : environment_(environment),
      job_(std::move(job)),
      store_(std::move(store)),
      head_(record),
      durable_(record) {
  head_.set_epoch(head_.epoch() + 1);
  // If the record is damaged, the job's name is unknown, and it is listed under its id.
  if (head_.name().empty()) head_.set_name(job_.value());
}

void Journal::RecordResumed() {
  head_.set_state(proto::RESTARTING);
  head_.clear_ended_at_ms();
  head_.clear_settled();
}

void Journal::RecordTerminalState(proto::JobState state, const std::string& failure) {
  head_.set_state(state);
  head_.set_ended_at_ms(environment_.clock.NowMs());
  if (state == proto::FAILED) head_.set_failure(Printable(failure));
}

void Journal::RecordCompletedCheckpoint(proto::CheckpointSummary summary, int keep) {
  summary.set_status(proto::CheckpointSummary::COMPLETED);
  *head_.add_kept() = std::move(summary);
  if (head_.kept_size() > keep) head_.mutable_kept()->DeleteSubrange(0, head_.kept_size() - keep);
  head_.set_completed_checkpoints(head_.completed_checkpoints() + 1);
  // Output is about to be committed under the current plan, so an update can no longer roll back.
  head_.clear_replaced_plan();
  head_.clear_on_trial();
}

void Journal::RecordTrial(const std::string& plan) {
  head_.set_replaced_plan(std::exchange(*head_.mutable_plan(), plan));
  head_.set_on_trial(true);
  head_.clear_rollback_cause();
}

void Journal::RecordRollback(const std::string& cause) {
  head_.mutable_plan()->swap(*head_.mutable_replaced_plan());
  head_.set_on_trial(false);
  head_.set_rollback_cause(Printable(cause));
}

proto::Restart& Journal::AddRecovery(RecoveryKind kind) {
  constexpr int kRecoveriesKept = 10;  // The record is written for every checkpoint: keep it small.
  const bool restart = kind == RecoveryKind::kRestart;
  if (restart) head_.set_restarts(head_.restarts() + 1);
  auto& list = restart ? *head_.mutable_recent_restarts() : *head_.mutable_recent_takeovers();
  if (list.size() == kRecoveriesKept) list.DeleteSubrange(0, 1);
  return *list.Add();
}

void Journal::RemoveLatestRestart() {
  head_.set_restarts(head_.restarts() - 1);
  head_.mutable_recent_restarts()->RemoveLast();
}

void Journal::Append(std::function<void()> then) {
  if (!broken()) waiters_.push_back(std::move(then));
}

void Journal::Advance(Wakeup& wakeup) {
  if (wakeup.Reached(last_sweep_due_ms_)) {
    last_sweep_due_ms_ = kMaxTime;
    Sweep();
  }
  if (!write_ && !waiters_.empty()) write_ = {head_, std::exchange(waiters_, {})};
  if (!write_ || write_->in_flight || broken() || !wakeup.Reached(backoff_.due_ms())) return;
  write_->in_flight = true;
  WithStore([record = write_->record](JobStore& store) { return store.Append(record); },
            [this](const absl::Status& outcome) { OnWritten(outcome); });
}

void Journal::OnWritten(const absl::Status& outcome) {
  if (outcome.ok() && !write_error_.ok()) log::Info("Job {}: storage is back", head_.name());
  write_error_ = outcome;
  if (!outcome.ok()) {
    write_->in_flight = false;
    backoff_.Fail(environment_.clock);
    if (!broken()) log::Warning("Job {}: {}; trying again", head_.name(), MessageOf(outcome));
    return;
  }
  backoff_ = {};
  Write written = *std::exchange(write_, std::nullopt);
  durable_ = std::move(written.record);
  ScheduleLastSweep();
  for (const auto& waiter : written.waiters) waiter();
}

void Journal::ReleaseFiles() {
  // Append first, because the head may name a file that the durable record does not.
  Append([this] {
    --holds_;
    Sweep();
  });
}

void Journal::Sweep(std::function<void()> then) {
  if (holds_ > 0) return then();
  WithStore(
      [this, record = durable_](JobStore& store) {
        WEIR_RETURN_IF_ERROR(store.Sweep(record));
        if (!record.settled()) return absl::OkStatus();
        return SweepFileSinks(environment_.connectors, job_, store, record);
      },
      [this, then = std::move(then)](const absl::Status& outcome) {
        if (!outcome.ok()) {
          log::Warning("Job {}: old files are left in place: {}", head_.name(), MessageOf(outcome));
          if (!IsPermanent(outcome)) ScheduleLastSweep();
        }
        then();
      });
}

// A finalized job has no next checkpoint whose sweep would clean up after a failed sweep, or after
// a write that timed out but arrived later. So it gets one more sweep.
void Journal::ScheduleLastSweep() {
  if (!durable_.settled()) return;
  const int64_t timeout_ms = environment_.policy.heartbeat_timeout_ms;
  last_sweep_due_ms_ =
      SaturatingAdd(environment_.clock.SteadyMs(), SaturatingAdd(timeout_ms, timeout_ms));
}

}  // namespace weir::jobmanager
