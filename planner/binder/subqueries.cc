#include "planner/binder/subqueries.h"

#include <utility>

#include "common/base/text.h"

namespace weir::planner {
namespace {

using proto::Expression;

// The correlation, over the columns of the outer rows and then those of the subquery.
Expressions JoinConditions(const Subquery& subquery, int outer_width) {
  Expressions conditions;
  for (const Expression& condition : subquery.correlation) {
    conditions.push_back(
        Replace(condition, [&](const Expression& part) -> std::optional<Expression> {
          if (!part.has_column()) return std::nullopt;
          return Shift(part, part.column() >= kOuterColumns ? -kOuterColumns : outer_width);
        }));
  }
  return conditions;
}

// What IN looks for, a value for each column of the subquery. Nothing for EXISTS.
Expressions SoughtValues(const Subquery& subquery, const std::optional<Expression>& sought,
                         const Algebra& algebra) {
  if (subquery.one_row && !subquery.correlation.empty()) {
    algebra.Refuse("IN and EXISTS over a correlated aggregate without GROUP BY are not supported");
  }
  Expressions values;
  if (sought && subquery.width > 1 && sought->call().function() == "row") {
    values.assign(sought->call().arguments().begin(), sought->call().arguments().end());
  } else if (sought) {
    values = {*sought};
  }
  if (sought && std::ssize(values) != subquery.width) {
    algebra.Refuse("IN looks for {}, and the subquery gives {}",
                   Counted(std::ssize(values), "value"), Counted(subquery.width, "column"));
  }
  return values;
}

// Gives TRUE for an outer row for which `subquery` has a row, and otherwise no value.
Subquery AnyRow(Subquery subquery, const Algebra& algebra) {
  Expressions keys = GroupByCorrelation(subquery.correlation, 1, algebra);
  keys.insert(keys.begin(), WordLiteral(Type::kBoolean, 1));
  return {algebra.Aggregate(subquery.rows, keys, {}), 1, std::move(subquery.correlation), true};
}

}  // namespace

RelationPtr FilterBySubquery(const RelationPtr& rows, const Subquery& subquery,
                             const std::optional<Expression>& sought, bool negated,
                             const Algebra& algebra) {
  const Expressions values = SoughtValues(subquery, sought, algebra);
  if (!algebra.diagnostics().ok()) return rows;

  Expressions conditions = JoinConditions(subquery, rows->width());
  for (int i = 0; i < std::ssize(values); ++i) {
    const Expression equal =
        algebra.Call("=", {values[i], Shift(subquery.rows->column(i), rows->width())});
    // NOT IN is unknown, and drops the row, if a NULL might have been equal.
    conditions.push_back(negated ? algebra.Call("not", {algebra.Call("is false", {equal})})
                                 : equal);
  }
  return algebra.JoiningSubquery().Join(negated ? proto::Join::ANTI : proto::Join::SEMI, rows,
                                        subquery.rows, conditions);
}

Expression TestSubquery(const Subquery& subquery, const std::optional<Expression>& sought,
                        const std::function<Expression(Subquery)>& value_of,
                        const Algebra& algebra) {
  const Expression unknown = NullLiteral(Type::kBoolean);
  if (SoughtValues(subquery, sought, algebra).size() > 1) {
    algebra.Refuse("IN with several columns is supported only in WHERE, alone or joined by AND");
  }
  if (!algebra.diagnostics().ok()) return unknown;
  const auto exists = [&](const Subquery& some) {
    return algebra.Call("is true", {value_of(AnyRow(some, algebra))});
  };
  if (!sought) return exists(subquery);

  const Expression candidate = subquery.rows->column(0);
  Subquery equal = subquery;
  equal.correlation.push_back(algebra.Call("=", {candidate, Shift(*sought, kOuterColumns)}));
  Subquery nulls = subquery;
  nulls.rows = algebra.Filter(subquery.rows, {algebra.Call("is null", {candidate})});
  return algebra.Call(
      "case", {exists(equal), WordLiteral(Type::kBoolean, 1), exists(nulls), unknown,
               algebra.Call("and", {algebra.Call("is null", {*sought}), exists(subquery)}), unknown,
               WordLiteral(Type::kBoolean, 0)});
}

Expression JoinScalarSubquery(RelationPtr& rows, Subquery subquery, const Algebra& algebra) {
  Expression value = subquery.rows->column(0);
  if (!subquery.one_row) {
    const Expressions keys = GroupByCorrelation(subquery.correlation, 0, algebra);
    proto::Aggregate single;
    single.set_function(proto::Aggregate::SINGLE_VALUE);
    *single.mutable_type() = value.type();
    *single.add_arguments() = value;
    subquery.rows = algebra.Aggregate(subquery.rows, keys, {single});
    value = subquery.rows->column(static_cast<int>(keys.size()));
  }
  value = Shift(value, rows->width());
  rows = algebra.JoiningSubquery().Join(proto::Join::LEFT, rows, subquery.rows,
                                        JoinConditions(subquery, rows->width()));
  return subquery.counts ? algebra.Call("coalesce", {value, WordLiteral(Type::kBigint, 0)}) : value;
}

Expressions GroupByCorrelation(Expressions& correlation, int first, const Algebra& algebra) {
  const auto is_outer = [](const Expression& each) {
    return ReadsOnly(each, kOuterColumns, 2 * kOuterColumns);
  };
  Expressions keys;
  for (Expression& condition : correlation) {
    if (is_outer(condition)) continue;
    if (IsCall(condition, "=", 2)) {
      auto& halves = *condition.mutable_call()->mutable_arguments();
      if (is_outer(halves[0])) halves.SwapElements(0, 1);
      if (ReadsOnly(halves[0], 0, kOuterColumns) && is_outer(halves[1])) {
        halves[0] = ColumnExpression(first + Intern(halves[0], keys), TypeOf(halves[0]));
        continue;
      }
    }
    algebra.Refuse(
        "a subquery that gives one value, or aggregates, is supported only with `=` between its "
        "columns and those of the query around it");
  }
  return keys;
}

}  // namespace weir::planner
