// SQL's operators in words. See describe.h.
#pragma once

#include <string>
#include <vector>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// The state signature of a keyed node that is not a window. Checkpoints hold this text, so it must
// not change between releases.
std::string RelationalSignature(const proto::JobGraph& graph, const proto::Node& node);

std::vector<std::string> ExplainRelational(const proto::JobGraph& graph, const proto::Node& node);

// Fills in Aggregate.signature, for a window too. That after a PreAggregate is what it would be
// without one.
void SignAggregates(const proto::JobGraph& graph, proto::Node& node);

// The columns that `input` is hashed by.
Schema KeyOf(const proto::JobGraph& graph, const proto::Input& input);

// A phrase that names the zone on whose wall clock `node` runs. Empty if it runs on none.
std::string WallClockOf(const proto::JobGraph& graph, const proto::Node& node);

}  // namespace weir::planner
