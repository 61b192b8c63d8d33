// What the nodes of a job file have in common, whatever they do: names, inputs and parallelism.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planner/yaml/setting.h"
#include "planner/yaml/window.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// Rows that an operator or sink can name as its input.
struct Stream {
  int node = 0;
  proto::Input::Port port = proto::Input::MAIN;
  Schema schema;
  RowTime time;
  bool updating = false;
};

using Streams = std::map<std::string, Stream>;  // By name, NAME.late and NAME.bad too.

// The streams that one `input` names, which have one schema.
struct Union {
  std::vector<Stream> streams;
  Schema schema;
  RowTime time;
  bool updating = false;
};

proto::Input InputFrom(const Stream& stream);
void Connect(const std::vector<Stream>& streams, proto::Node& node);

// Appends nodes to a graph, which outlives it.
class NodeList {
 public:
  explicit NodeList(proto::JobGraph& graph) : graph_(graph) {}

  // These read the node's `state_name` from `setting`, and refuse one that is taken.
  proto::Node& Add(const Setting& setting, const std::string& name);
  proto::Node& NameLast(const Setting& setting, const std::string& name);

  // Appends a Calc that reads `stream`, and points `stream` at the Calc's output.
  void AddInternalCalc(const std::string& name, const proto::Calc& calc, Stream& stream);

  // Reads the `parallelism` of `node`, the node that was added last.
  void ReadScaling(const Setting& setting, proto::Node::Scaling otherwise, proto::Node& node);

  // Switches the sources in `time` to ingestion time.
  void StampOnIngestion(RowTime& time);

  // Sets each node's parallelism, after all nodes have been added.
  void Scale();

  int last() const { return graph_.nodes_size() - 1; }

 private:
  proto::JobGraph& graph_;
  std::map<std::string, std::string> state_owners_;
  std::map<int, Setting> resized_;  // Nodes that would inherit a parallelism, but have their own.
};

// A `parallelism`, if it is given. It may not be above the graph's key groups.
std::optional<int> ReadParallelism(const Setting& setting, const proto::JobGraph& graph);

// Refuses, at the key of `setting`, a name that is too long or not printable.
void CheckName(const Setting& setting, const std::string& name);

}  // namespace weir::planner
