// The parts of a job's details, as /api/v1 gives them.
#pragma once

#include "common/base/json.h"
#include "jobmanager/status/job_details.h"
#include "jobmanager/web/job_planner.h"

namespace weir::jobmanager {

// The user-visible nodes and the edges between them. `graph` has been redacted.
JsonValue GraphJson(const proto::JobGraph& graph, const JobPlanner& planner);

JsonValue ThroughputJson(const JobDetails& job);

// Restarts and takeovers together, oldest first, with the time of day of each step.
JsonValue RecoveriesJson(const JobDetails& job);

JsonValue SampleJson(const JobDetails& job);

}  // namespace weir::jobmanager
