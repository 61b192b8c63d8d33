#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "expr/determinism.h"
#include "expr/type_rules.h"
#include "planner/parser/parser.h"
#include "planner/plan/context.h"

namespace weir::planner {

// What the names in an expression mean.
struct Scope : Session {
  struct Entry {
    std::string qualifier;
    std::string name;
    proto::Expression value;
  };

  // Appends the columns of `schema`. Their indexes continue after the existing entries.
  void AddColumns(const Schema& schema, const std::string& qualifier = "");

  Schema schema() const;

  std::vector<Entry> entries;

  // Set where aggregates are allowed. `aggregated` is their input, for error messages.
  std::function<proto::Expression(const Syntax& call)> bind_aggregate;
  Schema aggregated;

  // Called first for each part of an expression, and overrides the binder if it returns a value.
  // A query uses it for subqueries, OVER, TUMBLE_START and the like.
  std::function<std::optional<proto::Expression>(const Syntax& syntax)> intercept;

  // The literal that a column always holds, if there is one.
  std::function<std::optional<proto::Expression>(int column)> constant_of;
};

// For an expression of a job file.
Scope ScopeOf(const Schema& schema, PlanContext& context);

// Resolves names and overloads, makes implicit casts explicit, and folds constants.
proto::Expression Bind(const Syntax& syntax, const Scope& scope);

// The same, and widens the result to `type`. `what` names the expression if that cannot be done.
proto::Expression BindAs(const Type& type, std::string_view what, const Syntax& syntax,
                         const Scope& scope);

// The same for a column's value. It needs a type, so a bare NULL is refused.
proto::Expression BindColumn(const Syntax& syntax, const Scope& scope);

// The field at `index` of a value of a ROW type.
proto::Expression BindField(proto::Expression row, int index);

// The built-in functions that are written NAME(...), without the aggregates.
std::vector<std::string> ScalarFunctionNames();

}  // namespace weir::planner
