// Turns subqueries in expressions into joins.
#pragma once

#include <functional>
#include <optional>

#include "planner/binder/query_binder.h"

namespace weir::planner {

// A semi or anti join, for WHERE [NOT] EXISTS, or for WHERE `sought` [NOT] IN if that is set.
RelationPtr FilterBySubquery(RelationPtr rows, const Subquery& subquery,
                             const std::optional<proto::Expression>& sought, bool negated,
                             const PlanBuilder& builder);

// EXISTS or IN as a boolean value. IN is NULL if there is no match and a NULL is involved. The
// value is built from scalar subqueries, and `value_of` returns the placeholder for each of them.
proto::Expression TestSubquery(const Subquery& subquery,
                               const std::optional<proto::Expression>& sought,
                               const std::function<proto::Expression(Subquery)>& value_of,
                               const PlanBuilder& builder);

// Left-joins a scalar subquery to `rows`, and returns its value as an expression over the join.
proto::Expression JoinScalarSubquery(RelationPtr& rows, Subquery subquery,
                                     const PlanBuilder& builder);

// Decorrelates a subquery that aggregates. Returns the `inner` operand of each `inner = outer`
// condition, to be grouped by. The conditions then read those keys, as columns `first` and up.
Expressions GroupByCorrelation(Expressions& correlation, int first, const PlanBuilder& builder);

}  // namespace weir::planner
