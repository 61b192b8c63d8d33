#pragma once

#include <map>
#include <string>

#include "proto/graph.pb.h"
#include "proto/state_signature.pb.h"

namespace weir {

// The signature of each node, by state name. Nodes from the first malformed one on are left out.
//
// A checkpoint holds its job's graph, so the old and the new signature both come from this
// function. A parameter that is added here must be absent for the graphs that earlier releases have
// stored, or their state will no longer match.
std::map<std::string, proto::StateSignature> StateSignatures(const proto::JobGraph& graph);

}  // namespace weir
