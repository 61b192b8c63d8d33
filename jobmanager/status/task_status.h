// Turns the reports of a job's tasks into its status.
#pragma once

#include "jobmanager/scheduler/execution.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Adds tasks, counts, warnings and one operator per node of `graph` to `status`, whose state and
// checkpoints are already set. `execution` is null while the job has no tasks.
void DescribeTasks(const proto::JobGraph& graph, const Execution* execution,
                   proto::JobStatus& status);

// Removes the operators that the planner added. Afterwards, indexes no longer match the graph's.
void HideInternalOperators(const proto::JobGraph& graph, proto::JobStatus& status);

}  // namespace weir::jobmanager
