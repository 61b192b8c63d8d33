// The planner turns a SQL script or a job file into a JobGraph. A query passes four stages:
//
//   parser/     text to syntax trees
//   binder/     syntax to a logical plan (plan/), with names resolved in catalog/ and types checked
//   optimizer/  the logical plan to streaming operators, by the passes listed in optimizer.cc
//   physical/   operators to the nodes of the JobGraph
//
// script/ runs a script's statements through them. yaml/ does so for a job file's `sql` operators.
// Its other operators name their nodes directly, and need only the binder, for expressions.
#pragma once

#include <string>

#include "common/base/status.h"
#include "planner/catalog/plan_options.h"
#include "planner/explain/describe.h"

namespace weir::planner {

// Plans a job file, or a SQL script if its name ends in .sql, without touching its sources or
// sinks. An error in the job is InvalidArgument. Its message starts "FILE:LINE:COLUMN: ", may have
// several lines, and is safe to print.
absl::StatusOr<Plan> PlanJobFile(const std::string& path, const PlanOptions& options);

// The same for `text`, as if it had been read from `path`.
absl::StatusOr<Plan> PlanJobText(const std::string& text, const std::string& path,
                                 const PlanOptions& options);

}  // namespace weir::planner
