// Checks calls of aggregate functions.
#pragma once

#include <string>
#include <vector>

#include "planner/binder/expression_binder.h"
#include "proto/graph.pb.h"

namespace weir::planner {

bool IsAggregate(const Syntax& syntax, const Diagnostics& diagnostics);

// Whether an aggregate is worked out from others, as STDDEV is from SUM and COUNT.
bool IsCompoundAggregate(const Syntax& call, const Scope& scope, const Diagnostics& diagnostics);

// Binds each of those others by `scope.bind_aggregate`.
proto::Expression BindCompoundAggregate(const Syntax& call, const Scope& scope,
                                        Diagnostics& diagnostics);

// `call` is an aggregate but no compound one, and `rows` names the columns that it takes.
proto::Aggregate BindAggregate(const Syntax& call, const Scope& rows, Diagnostics& diagnostics);

// The type of its result. For the sum within a variance, that which its result would have.
Type TypeOfAggregate(const proto::Aggregate& aggregate);

// Whether `known` can stand for `wanted` as well. If it was the sum within a variance, which has no
// result, it then has the result that is wanted.
bool ShareAggregate(const proto::Aggregate& wanted, proto::Aggregate& known);

// That of a built-in function, or the one that a plug-in has registered.
std::string NameOf(const proto::Aggregate& aggregate);

// All that are built in and can be called.
std::vector<std::string> AggregateFunctionNames();

}  // namespace weir::planner
