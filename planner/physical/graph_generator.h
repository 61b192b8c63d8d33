// From relations to the nodes of a job.
#pragma once

#include <string>
#include <vector>

#include "common/options/diagnostics.h"
#include "planner/plan/relation.h"

namespace weir::planner {

// Where the rows of a relation go: to a sink, or to the Calc that stands for an operator of a job
// file. `node` lacks only its inputs and its schema.
struct Destination {
  RelationPtr rows;
  proto::Node node;
  std::optional<std::vector<int>> hash_by;
};

// Adds to `graph` what computes the destinations' rows, and then their nodes. No column is read,
// sent or kept unless something needs it. A node is named after its owner and its kind, so the rest
// of a script has no say in the name of its state. Parallelism is left to SetParallelism.
void Lower(const std::vector<Destination>& destinations, proto::JobGraph& graph,
           Diagnostics& diagnostics);

}  // namespace weir::planner
