// What a job's graph gets, whatever language the job was written in.
#pragma once

#include <string>
#include <string_view>

#include "common/options/diagnostics.h"
#include "planner/planner.h"

namespace weir::planner {

// A graph without nodes for the job at `path`, with the defaults and what `options` say.
proto::JobGraph NewJobGraph(const std::string& path, const PlanOptions& options,
                            Diagnostics& diagnostics);

// Fills in what follows from the nodes.
void CompleteJobGraph(proto::JobGraph& graph);

// Where the relative paths of the job at `path` start from. Empty if there is no such place.
std::string FolderOf(const std::string& path, const PlanOptions& options);

// For the name of a job or a node.
bool IsFitName(const std::string& name);
inline constexpr std::string_view kUnfitName =
    "a name has at most 128 bytes, and no control characters";

}  // namespace weir::planner
