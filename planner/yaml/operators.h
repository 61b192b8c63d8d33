// The operators of a job file that are not queries: calculations, windows and process functions.
#pragma once

#include "planner/yaml/nodes.h"

namespace weir::planner {

// Adds the nodes that do the work of `op`, and returns its outputs. After an error there may be
// none.
Streams AddOperatorNodes(const Setting& op, Union input, NodeList& nodes, PlanContext& context);

}  // namespace weir::planner
