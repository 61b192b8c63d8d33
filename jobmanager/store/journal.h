#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/ids.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/store/job_store.h"

namespace weir::jobmanager {

enum class RecoveryKind { kRestart, kTakeover };

// Owns one job's record, and writes it to the job's log in storage without blocking.
//
// The record changes only through the transitions below. A transition changes head() in memory.
// The next Append stores it, together with all earlier ones, and then it shows in durable().
//
// One write is in flight at a time, and it is retried until its outcome is known. So no later
// record can overtake a checkpoint whose completion is still undecided.
class Journal {
 public:
  // `record` is the newest that `store` holds. The head starts in the next epoch.
  Journal(Environment& environment, JobId job, std::shared_ptr<JobStore> store,
          const proto::JobRecord& record);

  const JobId& job() const { return job_; }

  // The record with every transition so far, and the last record that is known to be stored.
  const proto::JobRecord& head() const { return head_; }
  const proto::JobRecord& durable() const { return durable_; }

  // The job's lifecycle. RecordResumed is for a job that another process ran before this one.
  void RecordResumed();
  void RecordNewAttempt() { head_.set_attempt(head_.attempt() + 1); }
  void RecordRestoredFrom(CheckpointId id) { head_.set_restored_checkpoint(id.value()); }
  void RecordLiveState(proto::JobState state) { head_.set_state(state); }
  void RecordStopSavepoint(const std::string& path) { head_.set_savepoint(path); }
  void RecordTerminalState(proto::JobState state, const std::string& failure);
  void RecordFinalized() { head_.set_settled(true); }

  // Checkpoints. No later JobManager uses a reserved id. The newest `keep` are retained.
  void ReserveCheckpointId(CheckpointId id) { head_.set_reserved_checkpoint(id.value()); }
  void RecordCompletedCheckpoint(proto::CheckpointSummary summary, int keep);
  void RecordFailedCheckpoint() { head_.set_failed_checkpoints(head_.failed_checkpoints() + 1); }

  // Updates. RecordTrial switches to the stored plan named `plan`, and RecordRollback switches
  // back.
  void RecordTrial(const std::string& plan);
  void RecordRollback(const std::string& cause);

  // The failure history. AddRecovery returns a new entry, for RecoveryLog to fill in.
  proto::Restart& AddRecovery(RecoveryKind kind);
  void RemoveLatestRestart();
  void RecordCrashes(const proto::JobRecord::Crashes& crashes) {
    *head_.mutable_crashes() = crashes;
  }

  // Stores the head, and calls `then` once every transition so far is durable. If the journal
  // breaks first, `then` is never called.
  void Append(std::function<void()> then = [] {});

  // Runs `work` on the store in the background, in order with the appends, and passes its result to
  // `then` on the event loop.
  template <typename Work, typename Then>
  void WithStore(Work work, Then then) {
    environment_.background.Compute(
        job_.value(), [store = store_, work = std::move(work)] { return work(*store); },
        std::move(then));
  }
  const JobStore& store() const { return *store_; }

  // Removes the files that the durable record no longer needs. For a finalized job, it also removes
  // pending files from the sinks' folders. A failure is only logged, since another sweep follows.
  void Sweep(std::function<void()> then = [] {});

  // No sweep starts between HoldFiles and the matching ReleaseFiles. This protects files that the
  // record does not name, such as a new plan, or a checkpoint that is being copied to a savepoint.
  void HoldFiles() { ++holds_; }
  void ReleaseFiles();

  void Advance(Wakeup& wakeup);

  // Why the last try of the current write failed, or OK.
  const absl::Status& write_error() const { return write_error_; }

  // True once nothing more will be written: another JobManager has taken the job over, or the
  // retries are used up.
  bool broken() const {
    return absl::IsAborted(write_error_) || backoff_.Exhausted(environment_.policy);
  }

 private:
  struct Write {
    proto::JobRecord record;
    std::vector<std::function<void()>> waiters;
    bool in_flight = false;
  };

  void OnWritten(const absl::Status& outcome);
  void ScheduleLastSweep();

  Environment& environment_;
  const JobId job_;
  const std::shared_ptr<JobStore> store_;
  proto::JobRecord head_;
  proto::JobRecord durable_;
  std::optional<Write> write_;
  std::vector<std::function<void()>> waiters_;  // They wait for the write after `write_`.
  absl::Status write_error_;
  Backoff backoff_;
  int holds_ = 0;
  int64_t last_sweep_due_ms_ = kMaxTime;
};

}  // namespace weir::jobmanager
