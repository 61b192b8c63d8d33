#include "common/graph/topology.h"

#include <algorithm>
#include <map>

#include <google/protobuf/descriptor.h>

namespace weir {
namespace {

bool IsChained(const proto::JobGraph& graph, const proto::Node& node) {
  return node.inputs_size() == 1 && node.inputs(0).partitioning() == proto::Input::FORWARD &&
         graph.nodes(node.inputs(0).node()).parallelism() == node.parallelism();
}

bool HasPluginTimers(const proto::Node& node) {
  return node.process().has_event_time() ||
         std::ranges::any_of(node.window().triggers(), &proto::Trigger::has_plugin);
}

}  // namespace

std::vector<Chain> Chains(const proto::JobGraph& graph) {
  std::vector<Chain> chains;
  std::vector<size_t> chain_of;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (IsChained(graph, node)) {
      chain_of.push_back(chain_of[node.inputs(0).node()]);
    } else {
      chain_of.push_back(chains.size());
      chains.push_back({.parallelism = node.parallelism()});
    }
    chains[chain_of.back()].nodes.push_back(index);
  }
  for (Chain& chain : chains) {
    const auto known =
        std::ranges::find_if(chain.nodes, [&](int node) { return !graph.nodes(node).internal(); });
    chain.name = graph.nodes(known == chain.nodes.end() ? chain.nodes.front() : *known).name();
  }
  return chains;
}

std::vector<Channel> Channels(const proto::JobGraph& graph) {
  std::vector<Channel> channels;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (IsChained(graph, node)) continue;
    for (int input = 0; input < node.inputs_size(); ++input) {
      const bool forward = node.inputs(input).partitioning() == proto::Input::FORWARD;
      const int senders = graph.nodes(node.inputs(input).node()).parallelism();
      for (int from = 0; from < senders; ++from) {
        for (int to = 0; to < node.parallelism(); ++to) {
          // A receiver beyond the senders gets no rows, but still needs barriers from somebody.
          const bool paired = to == from % node.parallelism() || from == to % senders;
          if (!forward || paired) channels.push_back({index, input, from, to});
        }
      }
    }
  }
  return channels;
}

std::vector<std::vector<Origin>> Origins(const proto::JobGraph& graph) {
  std::vector<std::vector<Origin>> origins(graph.nodes_size());
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    std::vector<Origin>& own = origins[index];
    own.resize(node.parallelism());
    Origin of_all;
    for (const proto::Input& input : node.inputs()) {
      const std::vector<Origin>& senders = origins[input.node()];
      for (size_t from = 0; from < senders.size(); ++from) {
        const bool forward = input.partitioning() == proto::Input::FORWARD;
        (forward ? own[from % own.size()] : of_all)
            .insert(senders[from].begin(), senders[from].end());
      }
    }
    for (int subtask = 0; subtask < node.parallelism(); ++subtask) {
      own[subtask].insert(of_all.begin(), of_all.end());
      if (node.has_source()) own[subtask].emplace(index, subtask);
    }
  }
  return origins;
}

int SlotsNeeded(const proto::JobGraph& graph) {
  int slots = 0;
  for (const proto::Node& node : graph.nodes()) slots = std::max(slots, node.parallelism());
  return slots;
}

bool IsKeyed(const proto::Node& node) {
  return !node.has_source() && !node.has_sink() && !node.has_calc() && !node.has_unnest() &&
         !node.has_pre_aggregate();
}

bool GoesByEventTime(const proto::Node& node) {
  if (node.has_window()) {
    return node.window().shape() != proto::Window::GLOBAL &&
           node.window().time() == proto::Window::EVENT;
  }
  if (node.has_join()) return !node.join().has_regular() && !node.join().interval().by_clock();
  return node.over().by_event_time() || node.rank().windowed() ||
         node.deduplicate().by_event_time() || node.process().has_event_time();
}

const google::protobuf::RepeatedPtrField<proto::Aggregate>& AggregatesOf(const proto::Node& node) {
  if (node.has_pre_aggregate()) return node.pre_aggregate().aggregates();
  if (node.has_group_aggregate()) return node.group_aggregate().aggregates();
  return node.has_over() ? node.over().aggregates() : node.window().aggregates();
}

std::string KindOf(const proto::Node& node) {
  const auto* field = proto::Node::descriptor()->FindFieldByNumber(node.kind_case());
  return field == nullptr ? "" : field->name();
}

namespace {

// For each node, the most windows and other event-time operators on any path from it to a sink,
// counting the node itself.
std::vector<int> WindowsInSeries(const proto::JobGraph& graph) {
  std::vector<int> windows(graph.nodes_size());
  for (int index = graph.nodes_size() - 1; index >= 0; --index) {
    if (graph.nodes(index).has_window() || GoesByEventTime(graph.nodes(index))) ++windows[index];
    // A plug-in's timer can read the watermark that fired it, so it counts as a second window.
    if (HasPluginTimers(graph.nodes(index))) ++windows[index];
    for (const proto::Input& input : graph.nodes(index).inputs()) {
      windows[input.node()] = std::max(windows[input.node()], windows[index]);
    }
  }
  return windows;
}

}  // namespace

void DecideExecution(proto::JobGraph& graph) {
  const std::vector<int> windows = WindowsInSeries(graph);
  std::map<int, int> subtasks_by_alignment_group;
  for (const proto::Node& node : graph.nodes()) {
    subtasks_by_alignment_group[node.source().pace_group()] += node.parallelism();
  }
  for (int index = 0; index < graph.nodes_size(); ++index) {
    proto::Node& node = *graph.mutable_nodes(index);
    node.set_needs_every_watermark(windows[index] > 1);
    const int group = node.source().pace_group();
    node.set_aligns_watermarks(group != 0 && subtasks_by_alignment_group[group] > 1);
    if (node.has_deduplicate()) {
      const bool window_follows = windows[index] > (GoesByEventTime(node) ? 1 : 0);
      node.mutable_deduplicate()->set_skips_superseded_rows(node.deduplicate().mini_batch() &&
                                                            !window_follows);
    }
  }
}

std::vector<int> SourcesOf(const proto::JobGraph& graph, int node) {
  std::vector<bool> reached(node + 1);
  reached[node] = true;
  std::vector<int> sources;
  for (int index = node; index >= 0; --index) {
    if (!reached[index]) continue;
    if (graph.nodes(index).has_source()) sources.push_back(index);
    for (const proto::Input& input : graph.nodes(index).inputs()) reached[input.node()] = true;
  }
  std::ranges::reverse(sources);
  return sources;
}

Schema BadRowSchema() {
  return {{"position", Type::kString}, {"error", Type::kString}, {"raw", Type::kString}};
}

Schema SchemaOf(const proto::JobGraph& graph, const proto::Input& input) {
  const proto::Node& node = graph.nodes(input.node());
  if (input.port() == proto::Input::MAIN) return FromProto(node.schema());
  if (input.port() == proto::Input::FAILED) return BadRowSchema();
  if (node.has_process()) return FromProto(node.process().side_schema());
  return node.has_source() ? BadRowSchema() : SchemaOf(graph, node.inputs(0));
}

const proto::Input& InputOf(const proto::Node& node, int side) {
  return *std::ranges::find(node.inputs(), side, &proto::Input::side);
}

}  // namespace weir
