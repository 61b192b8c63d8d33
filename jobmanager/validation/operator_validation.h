#pragma once

#include "common/base/status.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Checks what a TaskManager assumes of a window or a SQL operator: its keys, its settings and its
// output schema. The node's inputs are already validated.
absl::Status ValidateOperator(const proto::JobGraph& graph, const proto::Node& node);

}  // namespace weir::jobmanager
