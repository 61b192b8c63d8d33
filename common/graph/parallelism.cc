#include "common/graph/parallelism.h"

#include <algorithm>
#include <vector>

#include "common/graph/topology.h"

namespace weir {
namespace {

using proto::Input;
using proto::Node;

int ParallelismOf(const proto::JobGraph& graph, const Node& node) {
  if (node.scaling() == Node::OF_JOB) return graph.parallelism();
  if (node.scaling() != Node::OF_INPUTS) return node.parallelism();
  int greatest = 1;
  for (const Input& input : node.inputs()) {
    greatest = std::max(greatest, graph.nodes(input.node()).parallelism());
  }
  return node.has_normalize() ? std::min(greatest, graph.key_groups()) : greatest;
}

// A node with more subtasks than its input gets its rows round-robin, except upstream of a key-by,
// where that would reorder the rows of a key.
void ChooseRebalancing(proto::JobGraph& graph) {
  std::vector<bool> before_key_by(graph.nodes_size());
  for (int index = graph.nodes_size() - 1; index >= 0; --index) {
    Node& node = *graph.mutable_nodes(index);
    for (Input& input : *node.mutable_inputs()) {
      if (before_key_by[index] || input.partitioning() == Input::HASH) {
        before_key_by[input.node()] = true;
      } else if (node.scaling() == Node::OWN) {
        const bool wider = node.parallelism() > graph.nodes(input.node()).parallelism();
        input.set_partitioning(wider ? Input::ROUND_ROBIN : Input::FORWARD);
      }
    }
  }
}

}  // namespace

void SetParallelism(int parallelism, proto::JobGraph& graph) {
  graph.set_parallelism(parallelism);
  for (Node& node : *graph.mutable_nodes()) node.set_parallelism(ParallelismOf(graph, node));
  ChooseRebalancing(graph);
  DecideExecution(graph);
}

int LeastSlots(const proto::JobGraph& graph) {
  int slots = std::max(graph.min_parallelism(), 1);
  for (const Node& node : graph.nodes()) {
    if (node.scaling() == Node::OWN) slots = std::max(slots, node.parallelism());
  }
  return std::min(slots, SlotsNeeded(graph));
}

}  // namespace weir
