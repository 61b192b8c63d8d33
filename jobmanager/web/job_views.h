// The parts of a job's details, as /api/v1 gives them.
#pragma once

#include "common/base/json.h"
#include "jobmanager/status/job_details.h"
#include "jobmanager/web/job_planner.h"

namespace weir::jobmanager {

// The nodes that users know, and how rows pass between them. `graph` has been redacted.
JsonText GraphJson(const proto::JobGraph& graph, const JobPlanner& planner);

JsonText ThroughputJson(const JobDetails& job);

// Restarts and takeovers together, oldest first, with the time of day of each step.
JsonText RecoveriesJson(const JobDetails& job);

JsonText SampleJson(const JobDetails& job);

}  // namespace weir::jobmanager
