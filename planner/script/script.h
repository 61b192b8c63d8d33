#pragma once

#include <string>

#include "planner/parser/variables.h"
#include "planner/plan/context.h"

namespace weir::planner {

// Plans the SQL script at `path`, whose text is in the context's Diagnostics. All its INSERTs and
// queries become one job.
Plan ReadScript(const std::string& path, const PlanOptions& options, Variables& variables,
                PlanContext& context);

}  // namespace weir::planner
