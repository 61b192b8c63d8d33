// What the JobManager does with a job's latest checkpoint: it hands it to the next attempt, and
// commits it in the sinks that no task will open again. The calls block on storage and connectors.
#pragma once

#include "jobmanager/base/environment.h"
#include "jobmanager/store/stored_job.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

// All of a Deploy but its graph and slots, for the attempt in `record`: the states that `plan`
// takes from the latest checkpoint, and the starting points of its other sources. If the plan has
// just changed, the sinks that no task will open again are settled first.
absl::StatusOr<proto::ToTaskManager::Deploy> PrepareDeploy(const Connectors& connectors,
                                                           const JobId& id, const JobStore& store,
                                                           const proto::JobPlan& plan,
                                                           const proto::JobRecord& record);

// Commits what the latest checkpoint of an ended job prepared, and removes what came after it.
absl::Status SettleSinks(const Connectors& connectors, const JobId& id, const JobStore& store,
                         const proto::JobPlan& plan, const proto::JobRecord& record);

// The same for those of its sinks that a job loses by resuming from `checkpoint` as `next`.
absl::Status SettleDroppedSinks(const Connectors& connectors, const StoredJob& job,
                                const proto::Checkpoint& checkpoint, const proto::JobGraph& next);

// Only for a job that is settled: removes pending files that have reached its sinks' folders since.
absl::Status SweepFileSinks(const Connectors& connectors, const JobId& id, const JobStore& store,
                            const proto::JobRecord& record);

}  // namespace weir::jobmanager
