// Sources and sinks in words. See describe.h.
#pragma once

#include <string>
#include <vector>

#include "proto/graph.pb.h"

namespace weir::planner {

// The state signature of a source or a sink. Checkpoints hold this text, so it must not change
// between releases.
std::string ConnectorSignature(const proto::Node& node);

// What `weir check` says of a source, apart from its columns, and of a sink.
std::vector<std::string> ExplainSource(const proto::Node& node);
std::vector<std::string> ExplainSink(const proto::Node& node);

}  // namespace weir::planner
