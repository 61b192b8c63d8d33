// Plug-ins in words. See describe.h.
#pragma once

#include <string>
#include <vector>

#include "proto/graph.pb.h"

namespace weir::planner {

// "fraud_rule(small: 1, within: 1m)". Secrets are left out.
std::string SpellPluginUse(const proto::PluginUse& use);

// Checkpoints hold this text, so it must not change between releases. It has neither the library,
// nor the options, nor how long state lives: all of those may change under the same state.
std::string ProcessSignature(const proto::JobGraph& graph, const proto::Node& node);

std::vector<std::string> ExplainProcess(const proto::Node& node);

// "libfraud.so, 41.2 KiB, SHA-256 9b1e…".
std::string ExplainPlugin(const proto::Plugin& plugin);

}  // namespace weir::planner
