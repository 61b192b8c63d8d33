#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/store/job_store.h"

namespace weir::jobmanager {

// Gets a job's record into storage without blocking. One write is under way at a time, and it is
// repeated until its outcome is known, so nothing that waits for a later one can overtake an
// undecided checkpoint.
class Journal {
 public:
  // `record` is the newest that `store` holds.
  Journal(Environment& environment, JobId job, std::shared_ptr<JobStore> store,
          const proto::JobRecord& record);

  const JobId& job() const { return job_; }

  // The record as it is meant to be, and as it is known to be stored.
  proto::JobRecord& head() { return head_; }
  const proto::JobRecord& head() const { return head_; }
  const proto::JobRecord& durable() const { return durable_; }

  // Calls `then` once the head, as it is now, is durable; never, if the journal breaks first.
  void Append(std::function<void()> then = [] {});

  // Runs `work` on the store in the background, in order with the appends.
  template <typename Work, typename Then>
  void WithStore(Work work, Then then) {
    environment_.background.Compute(
        job_.value(), [store = store_, work = std::move(work)] { return work(*store); },
        std::move(then));
  }
  const JobStore& store() const { return *store_; }

  // Removes the files that the durable record no longer needs; once that is settled, also in the
  // sinks' folders. A failure is only logged, since another sweep follows.
  void Sweep(std::function<void()> then = [] {});

  // From a hold to its release no sweep begins, so files stay that the record may not lead to.
  void HoldFiles() { ++holds_; }
  void ReleaseFiles();

  void Advance(Wakeup& wakeup);

  // Why the current write has not succeeded so far, or OK.
  const absl::Status& trouble() const { return trouble_; }

  // Nothing more will be written: the job was taken over, or the retries are used up.
  bool broken() const {
    return absl::IsAborted(trouble_) || retries_.Exhausted(environment_.policy);
  }

 private:
  struct Write {
    proto::JobRecord record;
    std::vector<std::function<void()>> waiters;
    bool under_way = false;
  };

  void OnWritten(const absl::Status& outcome);
  void PlanLastSweep();

  Environment& environment_;
  const JobId job_;
  const std::shared_ptr<JobStore> store_;
  proto::JobRecord head_;
  proto::JobRecord durable_;
  std::optional<Write> write_;
  std::vector<std::function<void()>> waiters_;  // For the write after `write_`.
  absl::Status trouble_;
  Retries retries_;
  int holds_ = 0;
  int64_t last_sweep_due_ms_ = kMaxTime;
};

}  // namespace weir::jobmanager
