// How a job graph becomes tasks and channels. These are pure functions of the graph, so the
// JobManager and every TaskManager agree on the numbering without being told it.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir {

// Nodes that run on one thread and hand batches to each other by a call. A task is one subtask of
// a chain.
struct Chain {
  std::string name;  // The name of its first node that is not internal.
  int parallelism = 1;
  std::vector<int> nodes;  // The head first. Each other node has one input, earlier in the list.
};

// A node joins its input's chain if that is its only input, by FORWARD, at equal parallelism.
std::vector<Chain> Chains(const proto::JobGraph& graph);

// The ordered stream from one subtask to another, along one input of a chain's head.
struct Channel {
  int node = 0;   // The receiving node.
  int input = 0;  // An index into its inputs.
  int from_subtask = 0;
  int to_subtask = 0;
};

// Ordered by node, input, sender and receiver.
std::vector<Channel> Channels(const proto::JobGraph& graph);

// The source subtasks that feed a subtask, each as its node and its index.
using Origin = std::set<std::pair<int, int>>;

// By node and subtask.
std::vector<std::vector<Origin>> Origins(const proto::JobGraph& graph);

// Slots are shared: slot i runs subtask i of every chain that has one.
int SlotsNeeded(const proto::JobGraph& graph);

// Whether a node has keyed state, and so needs its inputs partitioned by key.
bool IsKeyed(const proto::Node& node);

// Whether a node's output depends on the watermark.
bool GoesByEventTime(const proto::Node& node);

// The aggregates of a node. They are the last columns of its output.
const google::protobuf::RepeatedPtrField<proto::Aggregate>& AggregatesOf(const proto::Node& node);

// "source", "calc", "window", "join" and so on.
std::string KindOf(const proto::Node& node);

// Sets the fields of each node that depend on the rest of the graph, such as `feeds_only_upserts`.
// The planner calls it, and so does whoever changes the parallelism. Graphs from earlier releases
// lack these fields, so the JobManager also calls it on every graph that it receives or loads.
void DecideExecution(proto::JobGraph& graph);

// The indexes of the sources upstream of `node`, ascending.
std::vector<int> SourcesOf(const proto::JobGraph& graph, int node);

// The rows of a source's side output: `position`, `error` and `raw`, all strings.
Schema BadRowSchema();

// The rows that come along `input`.
Schema SchemaOf(const proto::JobGraph& graph, const proto::Input& input);

// The first input of one side of `node`. All inputs of a side have the same schema and keys.
const proto::Input& InputOf(const proto::Node& node, int side = 0);

}  // namespace weir
