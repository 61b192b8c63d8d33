// The parts of a job file that are planned as relations, by the same stages as a script: queries,
// changelog sources and sinks. Each function appends nodes to the graph. Unless there is an error,
// the last of them is the one that it describes.
#pragma once

#include <functional>
#include <optional>

#include "planner/plan/context.h"
#include "planner/yaml/connectors.h"
#include "planner/yaml/nodes.h"

namespace weir::planner {

// Looks up a source or operator by name, and adds it to the graph if necessary. Empty after an
// error.
using FindOutput = std::function<std::optional<proto::Input>(const Identifier& name)>;

// `sql: SELECT ...`, as a Calc with the operator's name. It has a `time_column` if the result has
// an event time.
void AddSqlOperator(const Setting& op, const FindOutput& find, proto::JobGraph& graph,
                    PlanContext& context);

// For a source of changes or upserts, which is the graph's last node: a Calc that gives them with
// exact retractions.
void AddNormalizedRows(const Setting& source, const JobSource& read, proto::JobGraph& graph,
                       PlanContext& context);

// The sink, after a materializer if it needs one. The caller names it and sets its parallelism.
void AddSinkNodes(const Setting& sink, const JobSink& written, const Union& input,
                  proto::JobGraph& graph, PlanContext& context);

}  // namespace weir::planner
