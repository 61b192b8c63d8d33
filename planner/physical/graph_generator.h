#pragma once

#include "planner/optimizer/column_pruning.h"
#include "planner/plan/context.h"

namespace weir::planner {

// The physical planner: appends to `graph` the nodes that compute an optimized plan, with its
// outputs last. Only the required columns are read, sent and stored.
//
// A node is named after its view or statement and its kind, as in "totals.group_aggregate". So
// editing the rest of a script does not rename its state. SetParallelism must run afterwards.
void GenerateNodes(const RequiredColumns& plan, proto::JobGraph& graph, PlanContext& context);

}  // namespace weir::planner
