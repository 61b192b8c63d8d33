// The calls with OVER in one SELECT.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "planner/optimizer/rewriter.h"
#include "planner/parser/query.h"

namespace weir::planner {

struct OverCall {
  size_t place = 0;
  Algebra::Frame frame;
  std::optional<proto::Aggregate> aggregate;  // Absent for ROW_NUMBER.
  std::optional<proto::Expression> column;    // Its value, once it is computed.
};

// `over` may name a window of `query`. `bind` binds each of its expressions.
Algebra::Frame BindFrame(OverClause over, const Query& query,
                         const std::function<proto::Expression(const Syntax&)>& bind,
                         const Algebra& algebra);

// Adds a column to `rows` for each call. Aggregates with one frame share a step, and ROW_NUMBER
// comes last, where a filter can reach it.
RelationPtr ComputeOvers(RelationPtr rows, std::vector<OverCall>& calls, const Algebra& algebra);

}  // namespace weir::planner
