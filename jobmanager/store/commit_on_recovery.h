// Restores a job's latest checkpoint for its next attempt, and commits that checkpoint in the sinks
// that no task will open again. The calls block on storage and connectors.
#pragma once

#include "jobmanager/base/environment.h"
#include "jobmanager/store/stored_job.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

// Builds the Deploy message for the attempt in `record`, without its graph and slots. It has the
// state that `plan` restores, and the start positions of the other sources. If the plan has just
// changed, the sinks that it has dropped are committed first.
absl::StatusOr<proto::ToTaskManager::Deploy> PrepareDeploy(const Connectors& connectors,
                                                           const JobId& id, const JobStore& store,
                                                           const proto::JobPlan& plan,
                                                           const proto::JobRecord& record);

// Commits what the latest checkpoint of an ended job prepared, and removes what came after it.
absl::Status CommitEndedJob(const Connectors& connectors, const JobId& id, const JobStore& store,
                            const proto::JobPlan& plan, const proto::JobRecord& record);

// Like CommitEndedJob, for the sinks that are dropped when the job resumes with the graph `next`.
absl::Status CommitDroppedSinks(const Connectors& connectors, const StoredJob& job,
                                const proto::Checkpoint& checkpoint, const proto::JobGraph& next);

// For a finalized job: removes pending files that a late write has put in its sinks' folders.
absl::Status SweepFileSinks(const Connectors& connectors, const JobId& id, const JobStore& store,
                            const proto::JobRecord& record);

}  // namespace weir::jobmanager
