// Turns a job file's sources, operators and sinks into nodes.
#pragma once

#include "planner/plan/context.h"
#include "planner/yaml/connectors.h"

namespace weir::planner {

// `graph` has the job's own settings already.
void BuildGraph(const Setting& job, const JobFacts& facts, proto::JobGraph& graph,
                PlanContext& context);

}  // namespace weir::planner
