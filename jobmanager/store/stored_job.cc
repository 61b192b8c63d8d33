#include "jobmanager/store/stored_job.h"

#include <algorithm>
#include <utility>

#include "common/base/random.h"
#include "common/storage/probe_file.h"
#include "jobmanager/store/savepoint.h"

namespace weir::jobmanager {
namespace {

constexpr int kIdDigits = 16;

StoredJob OpenJob(const std::shared_ptr<Storage>& storage, const std::string& id) {
  return {JobId(id), std::make_shared<JobStore>(storage, fmt::format("{}/{}", kJobsFolder, id))};
}

bool IsJobId(const std::string& name) {
  return name.size() == kIdDigits && name.find_first_not_of("0123456789abcdef") == name.npos;
}

absl::Status ReadRecordAndPlans(StoredJob& job) {
  WEIR_ASSIGN_OR_RETURN(job.record, job.store->Load());
  WEIR_ASSIGN_OR_RETURN(job.plan, job.store->ReadPlan(job.record.plan()));
  if (!job.record.on_trial()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(job.replaced_plan, job.store->ReadPlan(job.record.replaced_plan()));
  return absl::OkStatus();
}

// A running JobManager may replace and remove a plan between our reads of the record and the plan.
// So a plan counts as missing only if a second read of the record still names it.
StoredJob LoadJob(const std::shared_ptr<Storage>& storage, const std::string& id) {
  for (std::string named_before;;) {
    StoredJob job = OpenJob(storage, id);
    job.damage = ReadRecordAndPlans(job);
    const std::string named = job.record.plan() + job.record.replaced_plan();
    if (!absl::IsNotFound(job.damage) || named == named_before) return job;
    named_before = named;
  }
}

// Fencing through the job's log works only if a file cannot be created twice.
absl::StatusOr<bool> RefusesSecondCreate(Storage& storage) {
  // Another JobManager that is starting may remove a probe at any moment.
  constexpr int kTries = 5;
  for (int tries = 1; tries <= kTries; ++tries) {
    const std::string path = fmt::format("{}/{}", kJobsFolder, NewProbeName());
    WEIR_RETURN_IF_ERROR(storage.WriteFile(path, "first"));
    const absl::Status second = storage.WriteFile(path, "second");
    if (second.ok() || (absl::IsUnavailable(second) && tries < kTries)) continue;
    if (!absl::IsAlreadyExists(second)) return second;
    const absl::StatusOr<std::string> kept = storage.ReadFile(path);
    if (!absl::IsNotFound(kept.status())) WEIR_RETURN_IF_ERROR(kept.status());
    if (!kept.ok() || *kept == "first") return true;
  }
  return false;
}

// Also removes the probe files that crashed JobManagers have left.
absl::Status RemoveProbes(Storage& storage) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, storage.List(kJobsFolder));
  for (const std::string& name : names) {
    if (!IsProbeName(name)) continue;
    WEIR_RETURN_IF_ERROR(storage.Remove(fmt::format("{}/{}", kJobsFolder, name)));
  }
  return absl::OkStatus();
}

}  // namespace

StoredJob NewJob(const std::shared_ptr<Storage>& storage) {
  return OpenJob(storage, RandomHex(kIdDigits));
}

absl::Status ProbeStorage(Storage& storage) {
  const std::string url = storage.UrlOf("");
  const absl::StatusOr<bool> fences = RefusesSecondCreate(storage);
  WEIR_RETURN_IF_ERROR(Annotate(fences.ok() ? RemoveProbes(storage) : fences.status(),
                                "the JobManager cannot write to its storage, " + url));
  if (!*fences) {
    return Unmet(
        "cannot use {} as storage: it lets a file be created twice, so two JobManagers could both "
        "commit a job's output. An S3 server has to honour If-None-Match on writes",
        url);
  }
  // An earlier release created these folders readable by every user.
  for (const std::string_view folder : {kJobsFolder, kSavepointsFolder}) storage.Protect(folder);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<StoredJob>> LoadJobs(const std::shared_ptr<Storage>& storage) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, storage->List(kJobsFolder));
  std::vector<StoredJob> jobs;
  for (const std::string& name : names) {
    if (!IsJobId(name)) continue;
    StoredJob job = LoadJob(storage, name);
    // A folder without a record is a submission that was cut short, and never acknowledged.
    if (absl::IsNotFound(job.damage) && job.record.name().empty()) continue;
    if (!job.damage.ok() && !IsPermanent(job.damage)) return job.damage;
    jobs.push_back(std::move(job));
  }
  std::ranges::sort(jobs, {}, [](const StoredJob& job) { return job.record.submitted_at_ms(); });
  return jobs;
}

}  // namespace weir::jobmanager
