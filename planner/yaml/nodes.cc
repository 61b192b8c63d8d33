#include "planner/yaml/nodes.h"

#include <limits>

#include "common/base/text.h"
#include "common/graph/parallelism.h"
#include "planner/catalog/catalog.h"
#include "planner/plan/nodes.h"

namespace weir::planner {

using proto::Input;
using proto::Node;

Input InputFrom(const Stream& stream) {
  Input input;
  input.set_node(stream.node);
  input.set_port(stream.port);
  input.set_updating(stream.updating);
  return input;
}

void Connect(const std::vector<Stream>& streams, Node& node) {
  for (const Stream& stream : streams) *node.add_inputs() = InputFrom(stream);
}

Node& NodeList::Add(const Setting& setting, const std::string& name) {
  graph_.add_nodes();
  return NameLast(setting, name);
}

Node& NodeList::NameLast(const Setting& setting, const std::string& name) {
  Node& node = *graph_.mutable_nodes(last());
  node.set_name(name);
  const Setting state_name = setting["state_name"];
  node.set_state_name(state_name.Text(name));
  CheckName(state_name, node.state_name());
  // A sink with the name of its input keeps its state as NAME.sink. After a rename, that must work.
  if (node.state_name().find_first_of("./") != std::string::npos && state_name &&
      !node.state_name().ends_with(".sink")) {
    state_name.Refuse("`state_name` cannot hold a dot or a slash");
  }
  const auto [other, added] = state_owners_.emplace(node.state_name(), name);
  if (!added) {
    state_name.Refuse("{} keeps its state under the name {} too; each needs its own `state_name`",
                      Quoted(other->second), Quoted(node.state_name()));
  }
  return node;
}

void NodeList::AddInternalCalc(const std::string& name, const proto::Calc& calc, Stream& stream) {
  Node& node = *graph_.add_nodes() = InternalCalc(name, InputFrom(stream), calc, stream.schema);
  node.set_state_name(name);
  stream.node = last();
  stream.port = Input::MAIN;
}

void NodeList::ReadScaling(const Setting& setting, Node::Scaling otherwise, Node& node) {
  const std::optional<int> own = ReadParallelism(setting["parallelism"], graph_);
  SetScaling(own, otherwise, node);
  if (own && otherwise == Node::OF_INPUTS) resized_.emplace(last(), setting["parallelism"]);
}

void NodeList::StampOnIngestion(RowTime& time) {
  for (const int source : time.sources) {
    graph_.mutable_nodes(source)->mutable_source()->mutable_time()->set_kind(
        proto::SourceTime::INGESTION);
  }
  time.why_absent.clear();
}

void NodeList::Scale() {
  SetParallelism(graph_.parallelism(), graph_);
  for (const auto& [index, setting] : resized_) {
    const Node& node = graph_.nodes(index);
    for (const Input& input : node.inputs()) {
      const int senders = graph_.nodes(input.node()).parallelism();
      if (input.partitioning() != Input::FORWARD || node.parallelism() <= senders) continue;
      setting.Notice(fmt::format(
          "only {} will get rows, which keep their order on the way to a key_by or window",
          Counted(senders, "subtask")));
    }
  }
}

std::optional<int> ReadParallelism(const Setting& setting, const proto::JobGraph& graph) {
  if (!setting) return std::nullopt;
  const int64_t parallelism = setting.Integer(1, std::numeric_limits<int>::max(), 1);
  if (parallelism > graph.key_groups()) {
    setting.Refuse("parallelism {} is above the job's key_groups, {}, which is its ceiling",
                   parallelism, graph.key_groups());
  }
  return static_cast<int>(parallelism);
}

void CheckName(const Setting& setting, const std::string& name) {
  if (!IsValidName(name)) setting.RefuseKey("{}", kInvalidName);
}

}  // namespace weir::planner
