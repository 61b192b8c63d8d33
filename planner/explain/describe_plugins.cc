#include "planner/explain/describe_plugins.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/graph/redaction.h"
#include "common/options/diagnostics.h"
#include "common/time/duration.h"
#include "planner/explain/describe_relational.h"
#include "planner/plan/spelling.h"

namespace weir::planner {

std::string SpellPluginUse(const proto::PluginUse& use) {
  std::vector<std::string> options;
  for (const proto::PluginOption& option : use.options()) {
    options.push_back(option.name() + ": " +
                      (IsSecretName(option.name()) ? "***" : option.value()));
  }
  return use.function().name() + (options.empty() ? "" : "(" + Joined(options) + ")");
}

std::string ProcessSignature(const proto::JobGraph& graph, const proto::Node& node) {
  const proto::PluginFunction& function = node.process().function().function();
  std::vector<std::string> phrases;
  for (const proto::PluginFunction::State& state : function.states()) {
    phrases.push_back(fmt::format("state {}, a {}{}", state.name(), state.type(),
                                  state.ttl_ms() > 0 ? " that expires" : ""));
  }
  std::ranges::sort(phrases);
  phrases.push_back("process function " + function.name());
  phrases.push_back("key (" + SpellSchema(KeyOf(graph, node.inputs(0))) + ")");
  phrases.emplace_back(node.process().has_event_time() ? "event time" : "no event time");
  phrases.push_back(fmt::format("{} key groups", graph.key_groups()));
  return Joined(phrases, "; ");
}

std::vector<std::string> ExplainProcess(const proto::Node& node) {
  const proto::PluginUse& use = node.process().function();
  std::vector<std::string> lines = {"process " + SpellPluginUse(use)};
  for (const proto::PluginFunction::State& state : use.function().states()) {
    lines.push_back(fmt::format("state {}, a {}", state.name(), state.type()));
    if (state.ttl_ms() > 0) lines.back() += ", kept for " + FormatDuration(state.ttl_ms());
  }
  return lines;
}

std::string ExplainPlugin(const proto::Plugin& plugin) {
  return fmt::format("{}, {}, SHA-256 {}", plugin.file(), FormatBytes(plugin.size_bytes()),
                     plugin.sha256());
}

}  // namespace weir::planner
