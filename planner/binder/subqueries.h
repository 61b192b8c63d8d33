// Subqueries within expressions, as joins.
#pragma once

#include <functional>
#include <optional>

#include "planner/binder/query_binder.h"

namespace weir::planner {

// The rows for which EXISTS holds, or `sought` IN the subquery; or their negations.
RelationPtr FilterBySubquery(const RelationPtr& rows, const Subquery& subquery,
                             const std::optional<proto::Expression>& sought, bool negated,
                             const Algebra& algebra);

// The same two tests as a value, which for IN is NULL if a NULL might have been equal. They are
// made of subqueries with one value each, and `value_of` says what stands for such a one.
proto::Expression TestSubquery(const Subquery& subquery,
                               const std::optional<proto::Expression>& sought,
                               const std::function<proto::Expression(Subquery)>& value_of,
                               const Algebra& algebra);

// Adds columns to `rows`, and returns the subquery's one value in terms of those.
proto::Expression JoinScalarSubquery(RelationPtr& rows, Subquery subquery, const Algebra& algebra);

// Turns `inner = outer` conditions into `column = outer`, where the columns count on from `first`,
// and returns the inner values. This is how a subquery that aggregates does so for each outer row.
Expressions GroupByCorrelation(Expressions& correlation, int first, const Algebra& algebra);

}  // namespace weir::planner
