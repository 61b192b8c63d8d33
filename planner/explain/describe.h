// Nodes in words: for people, and as the signatures that say whether state still fits.
#pragma once

#include <string>

#include "proto/graph.pb.h"

namespace weir::planner {

// See Node.state_signature. Checkpoints hold this text, so it must not change between releases.
// The aggregates of `node` have been signed.
std::string StateSignature(const proto::JobGraph& graph, const proto::Node& node);

}  // namespace weir::planner
