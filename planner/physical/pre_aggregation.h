#pragma once

#include <optional>

#include "proto/graph.pb.h"

namespace weir::planner {

// Splits an aggregation in two where that sends fewer rows between subtasks: returns a
// PreAggregate, without a name or an input, and changes `node` to take what that puts out. Its
// state stays the same.
//
// That is for counts, sums and extremes of inserted rows, in a job of several subtasks. Without a
// window it also takes mini-batches, since it leaves out the changes in between.
std::optional<proto::Node> SplitAggregation(const proto::JobGraph& graph, proto::Node& node);

}  // namespace weir::planner
