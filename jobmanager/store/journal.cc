#include "jobmanager/store/journal.h"

#include <utility>

#include "common/base/log.h"
#include "jobmanager/store/commit_on_recovery.h"

namespace weir::jobmanager {

Journal::Journal(Environment& environment, JobId job, std::shared_ptr<JobStore> store,
                 const proto::JobRecord& record)
    : environment_(environment),
      job_(std::move(job)),
      store_(std::move(store)),
      head_(record),
      durable_(record) {}

void Journal::Append(std::function<void()> then) {
  if (!broken()) waiters_.push_back(std::move(then));
}

void Journal::Advance(Wakeup& wakeup) {
  if (wakeup.Reached(last_sweep_due_ms_)) {
    last_sweep_due_ms_ = kMaxTime;
    Sweep();
  }
  if (!write_ && !waiters_.empty()) write_ = {head_, std::exchange(waiters_, {})};
  if (!write_ || write_->under_way || broken() || !wakeup.Reached(retries_.due_ms())) return;
  write_->under_way = true;
  WithStore([record = write_->record](JobStore& store) { return store.Append(record); },
            [this](const absl::Status& outcome) { OnWritten(outcome); });
}

void Journal::OnWritten(const absl::Status& outcome) {
  if (outcome.ok() && !trouble_.ok()) log::Info("Job {}: storage is back", head_.name());
  trouble_ = outcome;
  if (!outcome.ok()) {
    write_->under_way = false;
    retries_.Fail(environment_.clock);
    if (!broken()) log::Warning("Job {}: {}; trying again", head_.name(), MessageOf(outcome));
    return;
  }
  retries_ = {};
  Write written = *std::exchange(write_, std::nullopt);
  durable_ = std::move(written.record);
  PlanLastSweep();
  for (const auto& waiter : written.waiters) waiter();
}

void Journal::ReleaseFiles() {
  // The head may name a file that the durable record does not yet.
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
          if (!IsPermanent(outcome)) PlanLastSweep();
        }
        then();
      });
}

// A settled job has no next checkpoint to clear up after a sweep that failed, or after a write that
// was given up and arrived all the same.
void Journal::PlanLastSweep() {
  if (!durable_.settled()) return;
  const int64_t timeout_ms = environment_.policy.heartbeat_timeout_ms;
  last_sweep_due_ms_ =
      SaturatingAdd(environment_.clock.SteadyMs(), SaturatingAdd(timeout_ms, timeout_ms));
}

}  // namespace weir::jobmanager
