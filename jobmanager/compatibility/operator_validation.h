#pragma once

#include "common/base/status.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Checks what a TaskManager takes for granted about a window or one of SQL's operators: its keys,
// its settings, and that its schema is what it puts out. Its inputs are known to be sound.
absl::Status ValidateOperator(const proto::JobGraph& graph, const proto::Node& node);

}  // namespace weir::jobmanager
