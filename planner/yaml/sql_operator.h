// An operator of a job file that is a query: `sql: SELECT ...`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// The output that has a name, which is added to the graph if it is not there yet. None after a
// mistake.
using FindOutput = std::function<std::optional<proto::Input>(const Identifier& name)>;

// Adds the nodes that compute the query. Unless there is a mistake, the last is a Calc with the
// operator's name. That has a `time_column` if the result has an event time.
void AddSqlOperator(const Setting& op, const FindOutput& find, proto::JobGraph& graph);

}  // namespace weir::planner
