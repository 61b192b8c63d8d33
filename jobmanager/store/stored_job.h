// A job as storage holds it. The calls block.
#pragma once

#include <memory>
#include <vector>

#include "common/base/ids.h"
#include "jobmanager/store/job_store.h"

namespace weir::jobmanager {

struct StoredJob {
  JobId id;
  std::shared_ptr<JobStore> store;
  proto::JobRecord record;
  proto::JobPlan plan;
  proto::JobPlan replaced_plan;
  absl::Status damage;  // If not OK, the record or the plan is unknown, and the job cannot run.
};

// A job with a new id and an empty store.
StoredJob NewJob(const std::shared_ptr<Storage>& storage);

// Checks that `storage` can create a file, and refuses to create the same file twice. Also makes
// the folders of jobs and savepoints private to this user.
absl::Status ProbeStorage(Storage& storage);

// Every job in `storage`, oldest first. Nothing is written.
absl::StatusOr<std::vector<StoredJob>> LoadJobs(const std::shared_ptr<Storage>& storage);

}  // namespace weir::jobmanager
