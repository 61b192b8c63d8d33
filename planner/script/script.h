#pragma once

#include <string>

#include "common/options/diagnostics.h"
#include "planner/parser/variables.h"
#include "planner/planner.h"

namespace weir::planner {

// The one job that all the INSERTs and queries of the script at `path` make, and what its EXPLAINs
// say. The text is that of `diagnostics`.
Plan ReadScript(const std::string& path, const PlanOptions& options, Variables& variables,
                Diagnostics& diagnostics);

}  // namespace weir::planner
