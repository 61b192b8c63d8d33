#include "jobmanager/web/job_views.h"

#include <algorithm>
#include <utility>

#include "common/data/type.h"
#include "common/graph/topology.h"

namespace weir::jobmanager {
namespace {

// An edge between two user-visible nodes, which skips any internal nodes between them.
struct Edge {
  int from = 0;
  std::string aside;  // "late", "bad" or the name of a side output. Empty for the main one.
  bool updating = false;
  int side = 0;
  const proto::Input* shuffle = nullptr;  // The last non-FORWARD input along the edge, if any.

  friend bool operator==(const Edge&, const Edge&) = default;
};

// Only the planner's own node OPERATOR.side.NAME reads a process function's side port.
std::string NameOfAside(const proto::Node& from, const proto::Node& to) {
  if (from.has_process()) return to.name().substr(to.name().rfind('.') + 1);
  return from.has_source() ? "bad" : "late";
}

// By node, the edges that lead to it.
std::vector<std::vector<Edge>> EdgesOf(const proto::JobGraph& graph) {
  std::vector<std::vector<Edge>> edges(graph.nodes_size());
  for (int index = 0; index < graph.nodes_size(); ++index) {
    for (const proto::Input& input : graph.nodes(index).inputs()) {
      const proto::Node& from = graph.nodes(input.node());
      const bool hidden = from.internal() && !from.inputs().empty();
      for (Edge edge : hidden ? edges[input.node()] : std::vector<Edge>{{input.node()}}) {
        edge.updating = input.updating();
        edge.side = input.side();
        if (input.port() == proto::Input::SIDE) edge.aside = NameOfAside(from, graph.nodes(index));
        if (input.port() == proto::Input::FAILED) edge.aside = "bad";
        if (input.partitioning() != proto::Input::FORWARD) edge.shuffle = &input;
        if (std::ranges::count(edges[index], edge) == 0) edges[index].push_back(edge);
      }
    }
  }
  return edges;
}

JsonValue EdgeJson(const proto::JobGraph& graph, const proto::Node& to, const Edge& edge) {
  const proto::Input& way =
      edge.shuffle == nullptr ? proto::Input::default_instance() : *edge.shuffle;
  const Schema schema = edge.shuffle == nullptr ? Schema() : SchemaOf(graph, way);
  const proto::Node& from = graph.nodes(edge.from);
  return JsonValue::Object(
      {{"from", from.name()},
       {"aside", JsonValue::If(!edge.aside.empty(), edge.aside)},
       {"side", JsonValue::If(to.has_join(), edge.side == 0 ? "left" : "right")},
       {"updating", edge.updating},
       {"partitioning", proto::Input::Partitioning_Name(way.partitioning())},
       {"keys", JsonValue::Array(way.key_columns(), [&](int key) { return schema[key].name; })}});
}

JsonValue ColumnsJson(const proto::Node& node) {
  return JsonValue::Array(FromProto(node.schema()), [](const Field& field) {
    return JsonValue::Object({{"name", field.name}, {"type", field.type.ToString()}});
  });
}

JsonValue RecoveryJson(const std::pair<const proto::Restart*, const char*>& story) {
  const proto::Restart& one = *story.first;
  return JsonValue::Object(
      {{"kind", story.second},
       {"cause", one.cause()},
       {"lost_taskmanager", JsonValue::If(one.has_lost_taskmanager(), one.lost_taskmanager())},
       {"last_heard_at_ms", JsonValue::If(one.has_silent_ms(), one.at_ms() - one.silent_ms())},
       {"noticed_at_ms", one.at_ms()},
       {"deployed_at_ms", JsonValue::If(one.has_deploy_ms(), one.at_ms() + one.deploy_ms())},
       {"running_at_ms", JsonValue::If(one.has_recovery_ms(), one.at_ms() + one.recovery_ms())},
       {"restored_checkpoint",
        JsonValue::If(one.has_restored_checkpoint(), one.restored_checkpoint())},
       {"taskmanagers", JsonValue::Array(one.taskmanagers())},
       {"positions", JsonValue::Array(one.positions())},
       {"position_count", one.position_count()}});
}

}  // namespace

JsonValue GraphJson(const proto::JobGraph& graph, const JobPlanner& planner) {
  std::vector<std::string> tasks(graph.nodes_size());
  for (const Chain& chain : Chains(graph)) {
    for (const int node : chain.nodes) tasks[node] = chain.name;
  }
  const std::vector<std::vector<Edge>> edges = EdgesOf(graph);
  std::vector<JsonValue> nodes;
  for (int index = 0; index < graph.nodes_size(); ++index) {
    const proto::Node& node = graph.nodes(index);
    if (node.internal()) continue;
    nodes.push_back(
        JsonValue::Object({{"name", node.name()},
                           {"task", tasks[index]},
                           {"parallelism", node.parallelism()},
                           {"description", JsonValue::Array(planner.explain_node(graph, node))},
                           {"columns", ColumnsJson(node)},
                           {"inputs", JsonValue::Array(edges[index], [&](const Edge& edge) {
                              return EdgeJson(graph, node, edge);
                            })}}));
  }
  return JsonValue::Object({{"name", graph.name()},
                            {"key_groups", graph.key_groups()},
                            {"checkpoint_interval_ms", graph.checkpoint().interval_ms()},
                            {"nodes", JsonValue::Array(nodes)},
                            {"plan", planner.explain_plan(graph)}});
}

JsonValue ThroughputJson(const JobDetails& job) {
  return JsonValue::Array(job.throughput, [](const ThroughputPoint& point) {
    return JsonValue::Object(
        {{"at_ms", point.at_ms},
         {"read_per_second", point.read_per_second},
         {"written_per_second", point.written_per_second},
         {"lag_rows", JsonValue::If(point.lag_rows.has_value(), point.lag_rows.value_or(0))}});
  });
}

JsonValue RecoveriesJson(const JobDetails& job) {
  std::vector<std::pair<const proto::Restart*, const char*>> stories;
  stories.reserve(job.takeovers.size() + job.status.recent_restarts_size());
  for (const proto::Restart& one : job.takeovers) stories.emplace_back(&one, "takeover");
  for (const proto::Restart& one : job.status.recent_restarts()) {
    stories.emplace_back(&one, "restart");
  }
  std::ranges::stable_sort(stories, {}, [](const auto& story) { return story.first->at_ms(); });
  return JsonValue::Array(stories, RecoveryJson);
}

JsonValue SampleJson(const JobDetails& job) {
  std::vector<JsonValue> sinks;
  for (const proto::Node& node : job.graph.nodes()) {
    if (!node.has_sink()) continue;
    const auto sample = job.samples.find(node.name());
    sinks.push_back(JsonValue::Object(
        {{"sink", node.name()},
         {"rows",
          sample == job.samples.end() ? JsonValue::Array() : JsonValue::Array(sample->second)}}));
  }
  return JsonValue::Array(sinks);
}

}  // namespace weir::jobmanager
