#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/data/type.h"
#include "common/options/diagnostics.h"
#include "expr/determinism.h"
#include "expr/type_rules.h"
#include "planner/parser/parser.h"
#include "proto/expression.pb.h"

namespace weir::planner {

// What the names in an expression mean.
struct Scope {
  struct Entry {
    std::string qualifier;
    std::string name;
    proto::Expression value;
  };

  // Numbers the columns of `schema` on from the entries so far.
  void AddColumns(const Schema& schema, const std::string& qualifier = "");

  // A type as this language's messages spell it.
  std::string Spell(const Type& type) const;

  std::vector<Entry> entries;

  // Where aggregates are allowed: binds a call of one, and gives the columns that they take.
  std::function<proto::Expression(const Syntax& call)> bind_aggregate;
  Schema aggregated;

  // Asked first about every part of an expression. A query binds with it what only it can: its
  // columns, subqueries, OVER, and the likes of TUMBLE_START.
  std::function<std::optional<proto::Expression>(const Syntax& syntax)> intercept;

  // The literal that a column is defined as, if it is.
  std::function<std::optional<proto::Expression>(int column)> constant_of;

  Language language = Language::kJobFile;
  std::string timezone;  // Of the session. Empty: UTC.
};

Scope ScopeOf(const Schema& schema);

// Resolves names and overloads, makes each conversion a call, and works out what is constant.
proto::Expression Bind(const Syntax& syntax, const Scope& scope, Diagnostics& diagnostics);

// The same, and widens the result to `type`. `what` names the expression if that cannot be done.
proto::Expression BindAs(const Type& type, std::string_view what, const Syntax& syntax,
                         const Scope& scope, Diagnostics& diagnostics);

// The same for a value that a column is to hold, which a bare NULL cannot be.
proto::Expression BindColumn(const Syntax& syntax, const Scope& scope, Diagnostics& diagnostics);

// A call of the function or operator `name` on values that are bound already, as in "=" or
// "coalesce".
proto::Expression BindCall(std::string_view name, std::vector<proto::Expression> arguments,
                           size_t place, const Scope& scope, Diagnostics& diagnostics);

// As CAST does it.
proto::Expression BindCast(proto::Expression value, const Type& type, size_t place,
                           const Scope& scope, Diagnostics& diagnostics);

// The field at `index` of a value of a ROW type.
proto::Expression BindField(proto::Expression row, int index);

proto::Expression ColumnExpression(int index, const Type& type);
Type TypeOf(const proto::Expression& expression);

// All that is called as NAME(...), apart from aggregates.
std::vector<std::string> ScalarFunctionNames();

}  // namespace weir::planner
