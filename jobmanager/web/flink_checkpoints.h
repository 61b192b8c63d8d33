#pragma once

#include "common/base/json.h"
#include "jobmanager/status/job_details.h"

namespace weir::jobmanager {

// The answer to Flink's /jobs/:id/checkpoints.
JsonValue FlinkCheckpointsJson(const JobDetails& job);

}  // namespace weir::jobmanager
