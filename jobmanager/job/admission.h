// Creates and resumes jobs, and plans their updates. The calls block on storage and connectors.
#pragma once

#include <memory>

#include "jobmanager/base/environment.h"
#include "jobmanager/store/savepoint.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Checks that storage, sources and sinks are reachable, and stores a new job with its start
// positions and restored state. With Policy::resume_on_submit, it resumes the newest stored job of
// the same name with this graph instead, unless that job has finished or was started from another
// savepoint. The graph must be valid.
absl::StatusOr<StoredJob> AdmitJob(const Environment& environment,
                                   const proto::SubmitRequest& request);

// Fails if starting `graph` from `point` would repeat output that another job has committed. It
// looks at the jobs in `storage`, which may be null, and in the storage that holds `point`.
absl::Status CheckNothingRepeats(const RestorePoint& point, const proto::JobGraph& graph,
                                 const std::shared_ptr<Storage>& storage);

// The plan for updating `current` to `graph`. Fails if a source or a sink is unreachable.
absl::StatusOr<proto::JobPlan> PlanUpdate(const Connectors& connectors, const JobStore& store,
                                          const proto::JobPlan& current, CheckpointId latest,
                                          const proto::JobGraph& graph);

}  // namespace weir::jobmanager
