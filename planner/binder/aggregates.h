// Binds calls of aggregate functions.
#pragma once

#include <string>
#include <vector>

#include "planner/binder/expression_binder.h"
#include "proto/graph.pb.h"

namespace weir::planner {

bool IsAggregate(const Syntax& syntax, const Session& session);

// Whether an aggregate is computed from other aggregates, as STDDEV is from SUM and COUNT.
bool IsCompoundAggregate(const Syntax& call, const Scope& scope);

// Binds each of its parts with `scope.bind_aggregate`.
proto::Expression BindCompoundAggregate(const Syntax& call, const Scope& scope,
                                        Diagnostics& diagnostics);

// Binds an aggregate that is not compound. `rows` is the scope of its arguments.
proto::Aggregate BindAggregate(const Syntax& call, const Scope& rows, Diagnostics& diagnostics);

// The result type. The SUM inside a variance stores no type, and this is the type of a plain SUM.
Type TypeOfAggregate(const proto::Aggregate& aggregate);

// Whether `known` computes the same as `wanted`, so that one column serves both. If `known` is the
// untyped SUM inside a variance, it takes on the type of `wanted`.
bool ShareAggregate(const proto::Aggregate& wanted, proto::Aggregate& known);

// The built-in aggregates that a query can call.
std::vector<std::string> AggregateFunctionNames();

}  // namespace weir::planner
