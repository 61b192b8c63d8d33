#include "common/graph/topology.h"

#include <gmock/gmock.h>

#include "common/graph/parallelism.h"

namespace weir {
namespace {

using ::testing::ElementsAre;

void AddNode(proto::JobGraph& graph, const std::string& name, int parallelism,
             const std::vector<int>& inputs = {},
             proto::Input::Partitioning partitioning = proto::Input::FORWARD) {
  proto::Node& node = *graph.add_nodes();
  node.set_name(name);
  node.set_parallelism(parallelism);
  for (const int from : inputs) {
    proto::Input& input = *node.add_inputs();
    input.set_node(from);
    input.set_partitioning(partitioning);
  }
}

std::vector<std::pair<int, int>> Pairs(const proto::JobGraph& graph) {
  std::vector<std::pair<int, int>> pairs;
  for (const Channel& channel : Channels(graph)) {
    pairs.emplace_back(channel.from_subtask, channel.to_subtask);
  }
  return pairs;
}

TEST(Topology, AKeyByOrAUnionStartsAChain) {
  proto::JobGraph graph;
  AddNode(graph, "views", 2);
  AddNode(graph, "clean", 2, {0});
  AddNode(graph, "uv", 2, {1}, proto::Input::HASH);
  AddNode(graph, "out", 2, {2});
  AddNode(graph, "both", 2, {0, 1});
  const std::vector<Chain> chains = Chains(graph);
  ASSERT_EQ(chains.size(), 3);
  EXPECT_THAT(chains[0].nodes, ElementsAre(0, 1));
  EXPECT_THAT(chains[1].nodes, ElementsAre(2, 3));
  EXPECT_EQ(chains[2].name, "both");
  EXPECT_EQ(Channels(graph).size(), 4 + 2 + 2);
}

TEST(Topology, AnOriginFollowsRowsBackToTheirSources) {
  proto::JobGraph graph;
  AddNode(graph, "views", 2);
  graph.mutable_nodes(0)->mutable_source();
  AddNode(graph, "wider", 3, {0});
  AddNode(graph, "counts", 2, {1}, proto::Input::HASH);
  const Origin both = {{0, 0}, {0, 1}};
  const std::vector<std::vector<Origin>> origins = Origins(graph);
  EXPECT_THAT(origins[1], ElementsAre(Origin{{0, 0}}, Origin{{0, 1}}, Origin{}));
  EXPECT_THAT(origins[2], ElementsAre(both, both));
}

TEST(Topology, ForwardReachesEverySubtaskOnBothSides) {
  proto::JobGraph narrowing;
  AddNode(narrowing, "a", 3);
  AddNode(narrowing, "b", 2, {0});
  EXPECT_THAT(Pairs(narrowing), ElementsAre(std::pair(0, 0), std::pair(1, 1), std::pair(2, 0)));

  proto::JobGraph widening;
  AddNode(widening, "a", 2);
  AddNode(widening, "b", 3, {0});
  EXPECT_THAT(Pairs(widening), ElementsAre(std::pair(0, 0), std::pair(0, 2), std::pair(1, 1)));
  EXPECT_EQ(SlotsNeeded(widening), 3);
}

TEST(Parallelism, OwnSettingsStayAndTheDealingOfRowsFollows) {
  proto::JobGraph graph;
  AddNode(graph, "views", 1);
  AddNode(graph, "clean", 1, {0});
  AddNode(graph, "out", 3, {1});
  AddNode(graph, "total", 1, {1}, proto::Input::HASH);
  graph.mutable_nodes(0)->set_scaling(proto::Node::OF_JOB);
  graph.mutable_nodes(1)->set_scaling(proto::Node::OF_INPUTS);
  for (const int job : {2, 4, 1}) {
    SetParallelism(job, graph);
    std::vector<int> subtasks;
    for (const proto::Node& node : graph.nodes()) subtasks.push_back(node.parallelism());
    EXPECT_THAT(subtasks, ElementsAre(job, job, 3, 1));
    EXPECT_EQ(graph.nodes(2).inputs(0).partitioning(),
              job < 3 ? proto::Input::ROUND_ROBIN : proto::Input::FORWARD);
    EXPECT_EQ(LeastSlots(graph), 3);
  }
}

}  // namespace
}  // namespace weir
