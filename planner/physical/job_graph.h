// The first and last steps in making a job graph, which scripts and job files share.
#pragma once

#include <string>

#include "common/options/diagnostics.h"
#include "planner/catalog/plan_options.h"

namespace weir::planner {

// A graph without nodes for the job at `path`, with the defaults and what `options` say.
proto::JobGraph NewJobGraph(const std::string& path, const PlanOptions& options,
                            Diagnostics& diagnostics);

// Once all nodes are there: adds watermark alignment, state signatures, the routes of failed rows,
// and each node's execution flags.
void CompleteJobGraph(proto::JobGraph& graph);

// Where the relative paths of the job at `path` start from. Empty if there is no such place.
std::string FolderOf(const std::string& path, const PlanOptions& options);

}  // namespace weir::planner
