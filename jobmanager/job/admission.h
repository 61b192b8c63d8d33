// How a job comes into being, is resumed or gets a new plan. The calls block on storage and
// connectors.
#pragma once

#include <memory>

#include "jobmanager/base/environment.h"
#include "jobmanager/store/savepoint.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Makes sure that storage, sources and sinks are within reach, then stores a new job with its
// starting points and the state that it starts from. Under Policy::resume_on_submit, the newest
// stored job of the same name takes the graph as its plan instead, unless it has finished or
// started from elsewhere. The graph is valid.
absl::StatusOr<StoredJob> AdmitJob(const Environment& environment,
                                   const proto::SubmitRequest& request);

// Fails if a job in `storage`, or in the storage that `point` lies in, shows that starting `graph`
// from there would repeat committed output. `storage` may be null.
absl::Status CheckNothingRepeats(const RestorePoint& point, const proto::JobGraph& graph,
                                 const std::shared_ptr<Storage>& storage);

// The plan by which `graph` takes over from `current`, if its sources and sinks are within reach.
absl::StatusOr<proto::JobPlan> PlanUpdate(const Connectors& connectors, const JobStore& store,
                                          const proto::JobPlan& current, CheckpointId latest,
                                          const proto::JobGraph& graph);

}  // namespace weir::jobmanager
