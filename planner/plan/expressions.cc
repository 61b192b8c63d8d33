#include "planner/plan/expressions.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "expr/determinism.h"
#include "planner/parser/parser.h"

namespace weir::planner {
namespace {

using proto::Expression;

void CountUses(const Expression& expression, std::vector<size_t>& uses) {
  if (expression.has_column()) ++uses[expression.column()];
  for (const Expression& argument : expression.call().arguments()) CountUses(argument, uses);
}

Expression MapColumns(const Expression& expression, const std::function<int(int)>& position_of) {
  return Replace(expression, [&](const Expression& part) -> std::optional<Expression> {
    if (!part.has_column()) return std::nullopt;
    Expression moved = part;
    moved.set_column(position_of(part.column()));
    return moved;
  });
}

bool IsRandom(std::string_view function) {
  return function == "uuid" || function.starts_with("rand");
}

bool CallsRandom(const Expression& expression) {
  return IsRandom(expression.call().function()) ||
         std::ranges::any_of(expression.call().arguments(), CallsRandom);
}

}  // namespace

Expression ColumnExpression(int index, const Type& type) {
  Expression column;
  *column.mutable_type() = ToProto(type);
  column.set_column(index);
  return column;
}

Type TypeOf(const Expression& expression) { return FromProto(expression.type()); }

int DepthOf(const Expression& expression) {
  int below = 0;
  for (const Expression& argument : expression.call().arguments()) {
    below = std::max(below, DepthOf(argument));
  }
  return below + 1;
}

Expression CallOf(std::string_view function, const Type& result, const Expressions& arguments) {
  Expression call;
  *call.mutable_type() = ToProto(result);
  call.mutable_call()->set_function(std::string(function));
  call.mutable_call()->mutable_arguments()->Add(arguments.begin(), arguments.end());
  return call;
}

bool IsCall(const Expression& expression, std::string_view function, int arguments) {
  return expression.call().function() == function &&
         expression.call().arguments_size() == arguments;
}

bool SameExpression(const Expression& left, const Expression& right) {
  if (left.kind_case() != right.kind_case() || left.column() != right.column()) return false;
  return left.has_column() || (left.call().function() == right.call().function() &&
                               left.SerializeAsString() == right.SerializeAsString());
}

std::optional<int> FindExpression(const Expressions& list, const Expression& expression) {
  for (int index = 0; index < std::ssize(list); ++index) {
    if (SameExpression(list[index], expression)) return index;
  }
  return std::nullopt;
}

int Intern(const Expression& expression, Expressions& list) {
  if (const std::optional<int> index = FindExpression(list, expression)) return *index;
  list.push_back(expression);
  return static_cast<int>(list.size()) - 1;
}

Expressions Conjuncts(const Expression& condition) {
  if (condition.literal().integer() == 1) return {};
  if (condition.call().function() != "and") return {condition};
  Expressions conjuncts;
  for (const Expression& argument : condition.call().arguments()) {
    for (Expression& part : Conjuncts(argument)) conjuncts.push_back(std::move(part));
  }
  return conjuncts;
}

Expression Conjunction(const Expressions& conditions) {
  return conditions.size() == 1 ? conditions[0] : CallOf("and", Type::kBoolean, conditions);
}

Expressions Extract(Expressions& conditions, const std::function<bool(const Expression&)>& test) {
  Expressions taken;
  for (Expression& each : std::exchange(conditions, {})) {
    (expr::IsDeterministic(each) && test(each) ? taken : conditions).push_back(std::move(each));
  }
  return taken;
}

void AddColumnsOf(const Expression& expression, ColumnSet& columns) {
  if (expression.has_column()) columns.insert(expression.column());
  for (const Expression& argument : expression.call().arguments()) AddColumnsOf(argument, columns);
}

ColumnSet ColumnsOf(const Expression& expression) {
  ColumnSet columns;
  AddColumnsOf(expression, columns);
  return columns;
}

bool ReadsOnly(const Expression& expression, int begin, int end) {
  const ColumnSet columns = ColumnsOf(expression);
  return columns.empty() || (*columns.begin() >= begin && *columns.rbegin() < end);
}

bool IsNullWith(const Expression& value, int begin, int end) {
  constexpr std::array<std::string_view, 15> kStrict = {
      "=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "cast", "like", "not", "spread of"};
  if (value.has_column()) return value.column() >= begin && value.column() < end;
  return std::ranges::count(kStrict, value.call().function()) > 0 &&
         std::ranges::any_of(value.call().arguments(),
                             [&](const Expression& each) { return IsNullWith(each, begin, end); });
}

Expression Replace(const Expression& expression, const Replacer& replace) {
  if (std::optional<Expression> replaced = replace(expression)) return *std::move(replaced);
  if (!expression.has_call()) return expression;
  Expression call;
  *call.mutable_type() = expression.type();
  call.mutable_call()->set_function(expression.call().function());
  call.mutable_call()->set_timezone(expression.call().timezone());
  for (const Expression& argument : expression.call().arguments()) {
    *call.mutable_call()->add_arguments() = Replace(argument, replace);
  }
  return call;
}

Expression Substitute(const Expression& expression, const Expressions& values) {
  return Replace(expression, [&](const Expression& part) {
    return part.has_column() ? std::optional(values[part.column()]) : std::nullopt;
  });
}

Expression Renumber(const Expression& expression, const std::vector<int>& positions) {
  return MapColumns(expression, [&](int column) { return positions[column]; });
}

Expression Shift(const Expression& expression, int distance) {
  return MapColumns(expression, [distance](int column) { return column + distance; });
}

void VisitExpressions(proto::Aggregate& aggregate, const ExpressionVisitor& visit) {
  for (Expression& argument : *aggregate.mutable_arguments()) visit(argument);
  if (aggregate.has_filter()) visit(*aggregate.mutable_filter());
}

void VisitExpressions(proto::Node& node, const ExpressionVisitor& visit) {
  const auto visit_all = [&](auto* spec) {
    for (proto::Aggregate& each : *spec->mutable_aggregates()) VisitExpressions(each, visit);
  };
  if (node.has_window()) visit_all(node.mutable_window());
  if (node.has_group_aggregate()) visit_all(node.mutable_group_aggregate());
  if (node.has_over()) visit_all(node.mutable_over());
  if (node.has_unnest()) visit(*node.mutable_unnest()->mutable_collection());
  if (node.join().has_condition()) visit(*node.mutable_join()->mutable_condition());
}

bool Calculation::is_random() const {
  return std::ranges::any_of(where, CallsRandom) || std::ranges::any_of(select, CallsRandom);
}

bool Calculation::deterministic() const {
  return std::ranges::all_of(where, expr::IsDeterministic) &&
         std::ranges::all_of(select, expr::IsDeterministic);
}

Calculation HoistNondeterministic(const Calculation& calculation, const std::vector<int>& positions,
                                  Expressions& values) {
  const Replacer hoist = [&](const Expression& part) -> std::optional<Expression> {
    if (expr::IsDeterministic(part)) return Renumber(part, positions);
    if (!std::ranges::all_of(part.call().arguments(), expr::IsDeterministic) &&
        !IsRandom(part.call().function())) {
      return std::nullopt;
    }
    values.push_back(part);
    return ColumnExpression(static_cast<int>(values.size()) - 1, TypeOf(part));
  };
  Calculation rest = calculation;
  for (Expressions* list : {&rest.where, &rest.select}) {
    for (Expression& each : *list) each = Replace(each, hoist);
  }
  return rest;
}

std::optional<Calculation> Compose(const Calculation& first, const Calculation& second) {
  constexpr size_t kMostRepeatedBytes = 16 << 10;
  std::vector<size_t> uses(first.select.size());
  for (const Expression& each : second.where) CountUses(each, uses);
  for (const Expression& each : second.select) CountUses(each, uses);
  size_t repeated_bytes = 0;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] < 2 || first.select[i].has_column()) continue;
    if (!expr::IsDeterministic(first.select[i])) return std::nullopt;
    repeated_bytes += (uses[i] - 1) * first.select[i].ByteSizeLong();
  }
  if (repeated_bytes > kMostRepeatedBytes) return std::nullopt;

  Calculation both{.where = first.where};
  for (const Expression& each : second.where) both.where.push_back(Substitute(each, first.select));
  for (const Expression& each : second.select) {
    both.select.push_back(Substitute(each, first.select));
  }
  const auto deep = [](const Expression& each) { return DepthOf(each) >= kMaxExpressionDepth; };
  if (std::ranges::any_of(both.where, deep) || std::ranges::any_of(both.select, deep)) {
    return std::nullopt;
  }
  return both;
}

std::optional<Calculation> MergeCalculations(const Calculation& first, const Calculation& second) {
  return first.is_random() ? std::nullopt : Compose(first, second);
}

}  // namespace weir::planner
