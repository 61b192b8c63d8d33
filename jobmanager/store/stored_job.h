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

// Has an id and a store, in which there is nothing yet.
StoredJob NewJob(const std::shared_ptr<Storage>& storage);

// Proves that `storage` takes a file, and refuses to create it a second time. Leaves none behind.
// Also closes the folders of jobs and savepoints to other users.
absl::Status ProbeStorage(Storage& storage);

// Every job in `storage`, oldest first. Nothing is written.
absl::StatusOr<std::vector<StoredJob>> LoadJobs(const std::shared_ptr<Storage>& storage);

}  // namespace weir::jobmanager
