#pragma once

#include <optional>

#include "proto/graph.pb.h"

namespace weir::planner {

// Two-phase aggregation, like Flink's local-global aggregation. Returns a PreAggregate without a
// name or an input, and changes `node` to aggregate its partial results. The state is unchanged.
//
// It applies to COUNT, SUM, MIN and MAX of an append-only input, at a parallelism above 1. Without
// a window it also requires mini-batch mode, because it skips intermediate results.
std::optional<proto::Node> SplitAggregation(const proto::JobGraph& graph, proto::Node& node);

}  // namespace weir::planner
