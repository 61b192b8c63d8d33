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
  std::string name;  // That of its first node that users know.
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

// Whether a node keeps state by key, which its inputs must be hashed for.
bool IsKeyed(const proto::Node& node);

// Whether the watermark decides what a node puts out.
bool GoesByEventTime(const proto::Node& node);

// Its aggregates, which are the last columns of its results.
const google::protobuf::RepeatedPtrField<proto::Aggregate>& AggregatesOf(const proto::Node& node);

// "source", "calc", "window", "join" and so on.
std::string KindOf(const proto::Node& node);

// The most windows, or other nodes that go by event time, on any way from `node` to a sink,
// counting `node` itself.
int WindowsInSeries(const proto::JobGraph& graph, int node);

// Whether the results of `node` are read, and only as upserts: by sinks that take those, or as the
// versions of a temporal join.
bool FeedsOnlyUpserts(const proto::JobGraph& graph, int node);

// The sources that `node` gets rows from, in order.
std::vector<int> SourcesOf(const proto::JobGraph& graph, int node);

// The rows of a source's side output: `position`, `error` and `raw`, all strings.
Schema BadRowSchema();

// The rows that come along `input`.
Schema SchemaOf(const proto::JobGraph& graph, const proto::Input& input);

// The first input of one side of `node`, which stands for all of that side.
const proto::Input& InputOf(const proto::Node& node, int side = 0);

}  // namespace weir
