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
                         const PlanBuilder& builder) {
  if (subquery.one_row && !subquery.correlation.empty()) {
    builder.Refuse("IN and EXISTS over a correlated aggregate without GROUP BY are not supported");
  }
  Expressions values;
  if (sought && subquery.width > 1 && sought->call().function() == "row") {
    values.assign(sought->call().arguments().begin(), sought->call().arguments().end());
  } else if (sought) {
    values = {*sought};
  }
  if (sought && std::ssize(values) != subquery.width) {
    builder.Refuse("IN looks for {}, and the subquery gives {}",
                   Counted(std::ssize(values), "value"), Counted(subquery.width, "column"));
  }
  return values;
}

// A scalar subquery that is TRUE if `subquery` has a row for the outer row, and otherwise NULL.
Subquery AnyRow(Subquery subquery, const PlanBuilder& builder) {
  Expressions keys = GroupByCorrelation(subquery.correlation, 1, builder);
  keys.insert(keys.begin(), WordLiteral(Type::kBoolean, 1));
  return {builder.Aggregate(subquery.rows, {keys}), 1, std::move(subquery.correlation), true};
}

}  // namespace

RelationPtr FilterBySubquery(RelationPtr rows, const Subquery& subquery,
                             const std::optional<Expression>& sought, bool negated,
                             const PlanBuilder& builder) {
  const Expressions values = SoughtValues(subquery, sought, builder);
  if (!builder.diagnostics().ok()) return rows;

  Expressions conditions = JoinConditions(subquery, rows->width());
  for (int i = 0; i < std::ssize(values); ++i) {
    const Expression equal =
        builder.Call("=", {values[i], Shift(subquery.rows->column(i), rows->width())});
    // NOT IN is unknown, and drops the row, if a NULL might have been equal.
    conditions.push_back(negated ? builder.Call("not", {builder.Call("is false", {equal})})
                                 : equal);
  }
  return builder.Join(rows, subquery.rows,
                      {.type = negated ? proto::Join::ANTI : proto::Join::SEMI,
                       .conditions = std::move(conditions),
                       .joins_subquery = true});
}

Expression TestSubquery(const Subquery& subquery, const std::optional<Expression>& sought,
                        const std::function<Expression(Subquery)>& value_of,
                        const PlanBuilder& builder) {
  const Expression unknown = NullLiteral(Type::kBoolean);
  if (SoughtValues(subquery, sought, builder).size() > 1) {
    builder.Refuse("IN with several columns is supported only in WHERE, alone or joined by AND");
  }
  if (!builder.diagnostics().ok()) return unknown;
  const auto exists = [&](const Subquery& some) {
    return builder.Call("is true", {value_of(AnyRow(some, builder))});
  };
  if (!sought) return exists(subquery);

  const Expression candidate = subquery.rows->column(0);
  Subquery equal = subquery;
  equal.correlation.push_back(builder.Call("=", {candidate, Shift(*sought, kOuterColumns)}));
  Subquery nulls = subquery;
  nulls.rows = builder.Filter(subquery.rows, {builder.Call("is null", {candidate})});
  return builder.Call(
      "case", {exists(equal), WordLiteral(Type::kBoolean, 1), exists(nulls), unknown,
               builder.Call("and", {builder.Call("is null", {*sought}), exists(subquery)}), unknown,
               WordLiteral(Type::kBoolean, 0)});
}

Expression JoinScalarSubquery(RelationPtr& rows, Subquery subquery, const PlanBuilder& builder) {
  Expression value = subquery.rows->column(0);
  if (!subquery.one_row) {
    const Expressions keys = GroupByCorrelation(subquery.correlation, 0, builder);
    proto::Aggregate single;
    single.set_function(proto::Aggregate::SINGLE_VALUE);
    *single.mutable_type() = value.type();
    *single.add_arguments() = value;
    subquery.rows = builder.Aggregate(subquery.rows, {keys, {single}});
    value = subquery.rows->column(static_cast<int>(keys.size()));
  }
  value = Shift(value, rows->width());
  rows = builder.Join(rows, subquery.rows,
                      {.type = proto::Join::LEFT,
                       .conditions = JoinConditions(subquery, rows->width()),
                       .joins_subquery = true});
  return subquery.counts ? builder.Call("coalesce", {value, WordLiteral(Type::kBigint, 0)}) : value;
}

Expressions GroupByCorrelation(Expressions& correlation, int first, const PlanBuilder& builder) {
  const auto is_outer = [](const Expression& each) {
    return ReadsOnly(each, kOuterColumns, 2 * kOuterColumns);
  };
  Expressions keys;
  for (Expression& condition : correlation) {
    if (is_outer(condition)) continue;
    if (IsCall(condition, "=", 2)) {
      auto& operands = *condition.mutable_call()->mutable_arguments();
      if (is_outer(operands[0])) operands.SwapElements(0, 1);
      if (ReadsOnly(operands[0], 0, kOuterColumns) && is_outer(operands[1])) {
        operands[0] = ColumnExpression(first + Intern(operands[0], keys), TypeOf(operands[0]));
        continue;
      }
    }
    builder.Refuse(
        "a subquery that gives one value, or aggregates, is supported only with `=` between its "
        "columns and those of the query around it");
  }
  return keys;
}

}  // namespace weir::planner
