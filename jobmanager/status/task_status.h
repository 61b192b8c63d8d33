// Turns the reports of a job's tasks into its status.
#pragma once

#include "jobmanager/scheduler/execution.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Adds tasks, counts, warnings, and an operator for each node of `graph`, in its order, to a status
// that has its state and checkpoints. `execution` is null while the job has no tasks.
void DescribeTasks(const proto::JobGraph& graph, const Execution* execution,
                   proto::JobStatus& status);

// Removes the operators that the planner added, once nothing needs their positions any more.
void HideInternalOperators(const proto::JobGraph& graph, proto::JobStatus& status);

}  // namespace weir::jobmanager
