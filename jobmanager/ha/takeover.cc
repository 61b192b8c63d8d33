#include "jobmanager/ha/takeover.h"

#include <algorithm>
#include <span>
#include <utility>

#include "common/base/log.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

// An old leader that has not yet noticed its loss can win an append, but not for long.
constexpr int kClaimTries = 5;

absl::Status CheckHeld(const LeaderTerm& term) {
  return term.held() ? absl::OkStatus() : Unavailable("this JobManager no longer leads");
}

class TermWriter final : public FileWriter {
 public:
  TermWriter(std::unique_ptr<FileWriter> writer, std::shared_ptr<const LeaderTerm> term)
      : writer_(std::move(writer)), term_(std::move(term)) {}

  absl::Status Append(std::string_view bytes) override { return writer_->Append(bytes); }
  absl::Status Publish() override {
    WEIR_RETURN_IF_ERROR(CheckHeld(*term_));
    return writer_->Publish();
  }

 private:
  const std::unique_ptr<FileWriter> writer_;
  const std::shared_ptr<const LeaderTerm> term_;
};

class TermStorage final : public Storage {
 public:
  TermStorage(std::shared_ptr<Storage> storage, std::shared_ptr<const LeaderTerm> term)
      : storage_(std::move(storage)), term_(std::move(term)) {}

  std::string UrlOf(std::string_view path) const override { return storage_->UrlOf(path); }
  absl::StatusOr<std::unique_ptr<FileReader>> Open(std::string_view path) override {
    return storage_->Open(path);
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) override {
    return storage_->List(folder);
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(std::string_view path) override {
    WEIR_RETURN_IF_ERROR(CheckHeld(*term_));
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<FileWriter> writer, storage_->Create(path));
    return std::make_unique<TermWriter>(std::move(writer), term_);
  }
  absl::Status Remove(std::string_view path) override {
    WEIR_RETURN_IF_ERROR(CheckHeld(*term_));
    return storage_->Remove(path);
  }

 private:
  const std::shared_ptr<Storage> storage_;
  const std::shared_ptr<const LeaderTerm> term_;
};

// Whether an old leader stored this job too late for its successor to see, and the user then
// submitted it again. Running both would repeat the output.
bool IsSuperseded(const proto::JobRecord& record, std::span<const StoredJob> later) {
  return record.epoch() == 0 && std::ranges::any_of(later, [&](const StoredJob& job) {
           return job.record.name() == record.name();
         });
}

// Whether the job was submitted again after a JobManager had failed to read or write it.
bool IsReplaced(const StoredJob& job, std::span<const StoredJob> jobs) {
  return std::ranges::any_of(jobs, [&](const StoredJob& other) {
    return other.record.name() == job.record.name() &&
           std::ranges::count(other.record.abandoned_jobs(), job.id.value()) > 0;
  });
}

absl::Status Claim(std::span<StoredJob> jobs, const LeaderTerm* term) {
  for (size_t index = 0; index < jobs.size(); ++index) {
    proto::JobRecord& record = jobs[index].record;
    if (!jobs[index].damage.ok() || (record.settled() && record.state() != proto::SUSPENDED))
      continue;
    const bool live = !HasEnded(record.state()) || record.state() == proto::SUSPENDED;
    if (IsSuperseded(record, jobs.subspan(index + 1)) || (live && IsReplaced(jobs[index], jobs))) {
      log::Warning("Job {}: {} is canceled, because the job has been submitted again since",
                   record.name(), jobs[index].id);
      record.set_state(proto::CANCELED);
      record.set_ended_at_ms(record.kept().empty() ? record.submitted_at_ms()
                                                   : record.kept().rbegin()->triggered_at_ms());
      record.set_settled(true);
    }
    if (term != nullptr) record.set_epoch(std::max(record.epoch(), term->token()));
    const absl::Status claimed = jobs[index].store->Append(record);
    // Without an election, one job's unwritable log must not keep the other jobs from running. A
    // temporary error still fails the takeover, because the record may arrive later.
    if (term == nullptr && IsPermanent(claimed)) continue;
    WEIR_RETURN_IF_ERROR(claimed);
  }
  return absl::OkStatus();
}

}  // namespace

std::shared_ptr<Storage> StorageForTerm(std::shared_ptr<Storage> storage,
                                        std::shared_ptr<const LeaderTerm> term) {
  return std::make_shared<TermStorage>(std::move(storage), std::move(term));
}

absl::StatusOr<std::vector<StoredJob>> ClaimJobs(const std::shared_ptr<Storage>& storage,
                                                 const LeaderTerm* term) {
  for (int tries = 1;; ++tries) {
    WEIR_ASSIGN_OR_RETURN(std::vector<StoredJob> jobs, LoadJobs(storage));
    if (term != nullptr) WEIR_RETURN_IF_ERROR(term->Confirm());
    absl::Status claimed = Claim(jobs, term);
    if (claimed.ok()) return jobs;
    if (!absl::IsAborted(claimed) || tries == kClaimTries) return claimed;
  }
}

}  // namespace weir::jobmanager
