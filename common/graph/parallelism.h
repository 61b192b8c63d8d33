// Derives each node's parallelism from the job's. The planner does this first, and the JobManager
// again whenever it rescales the job.
#pragma once

#include "proto/graph.pb.h"

namespace weir {

// Sets the job's parallelism, and recomputes each node's parallelism from its `scaling`, and which
// inputs are rebalanced.
void SetParallelism(int parallelism, proto::JobGraph& graph);

// The fewest slots that the job may run on. With n slots, from this number up to but excluding
// SlotsNeeded, the highest parallelism that fits is n.
int LeastSlots(const proto::JobGraph& graph);

}  // namespace weir
