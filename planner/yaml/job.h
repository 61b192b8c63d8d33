#pragma once

#include "planner/planner.h"
#include "planner/yaml/setting.h"

namespace weir::planner {

// The graph that the job file at `path` describes, before it is completed.
proto::JobGraph ReadJob(const Setting& job, const std::string& path, const PlanOptions& options);

}  // namespace weir::planner
