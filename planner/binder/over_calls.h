// The calls with OVER in one SELECT.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "planner/parser/query.h"
#include "planner/plan/plan_builder.h"

namespace weir::planner {

struct OverCall {
  size_t place = 0;
  Frame frame;
  std::optional<proto::Aggregate> aggregate;  // Absent for ROW_NUMBER.
  std::optional<proto::Expression> column;    // Its value, once it is computed.
};

// `over` may name a window of `query`. `bind` binds each of its expressions.
Frame BindFrame(OverClause over, const Query& query,
                const std::function<proto::Expression(const Syntax&)>& bind,
                const PlanBuilder& builder);

// Adds a column to `rows` for each call. Aggregates with the same frame share an operator.
// ROW_NUMBER comes last, so that a filter on it can be pushed down to it.
RelationPtr ComputeOvers(RelationPtr rows, std::vector<OverCall>& calls,
                         const PlanBuilder& builder);

}  // namespace weir::planner
