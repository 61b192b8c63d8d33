#pragma once

#include "planner/plan/context.h"
#include "planner/yaml/setting.h"

namespace weir::planner {

// The graph that the job file at `path` describes, before CompleteJobGraph.
proto::JobGraph ReadJob(const Setting& job, const std::string& path, const PlanOptions& options,
                        PlanContext& context);

}  // namespace weir::planner
