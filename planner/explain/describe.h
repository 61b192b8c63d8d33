// A job's plan in words, for people. Whether state can be restored does not depend on this text.
#pragma once

#include <string>
#include <vector>

#include "proto/graph.pb.h"

namespace weir::planner {

// The plan as `weir check` prints it: tasks, their operators, and how rows pass between them.
std::string ExplainPlan(const proto::JobGraph& graph);

// The lines that ExplainPlan puts under one node of `graph`.
std::vector<std::string> ExplainOperator(const proto::JobGraph& graph, const proto::Node& node);

// Sets Aggregate.signature, the name by which a running job's errors refer to each aggregate.
void LabelAggregates(const proto::JobGraph& graph, proto::Node& node);

}  // namespace weir::planner
