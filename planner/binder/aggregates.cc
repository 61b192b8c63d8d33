#include "planner/binder/aggregates.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/check.h"
#include "expr/aggregates/aggregate_function.h"
#include "expr/numbers.h"
#include "planner/binder/plugin_calls.h"
#include "planner/plan/literals.h"

namespace weir::planner {
namespace {

using expr::AggregateFunction;
using proto::Aggregate;
using proto::Expression;

constexpr std::array<std::string_view, 6> kSpreads = {"stddev",   "stddev_pop", "stddev_samp",
                                                      "variance", "var_pop",    "var_samp"};

// The two sums inside a variance: see common/graph/moments.h. A query cannot write these names.
constexpr std::string_view kSumOfSpread = "sum of spread";
constexpr std::string_view kMomentsOfSpread = "moments of spread";

bool IsPartOfSpread(const Syntax& call) {
  return call.text == kSumOfSpread || call.text == kMomentsOfSpread;
}

void CheckForm(const AggregateFunction& rule, const Syntax& call, Diagnostics& diagnostics) {
  const bool counts_rows = rule.name == "count" && call.distinct;
  if (std::ssize(call.arguments) < rule.min_arguments ||
      (std::ssize(call.arguments) > rule.max_arguments && !counts_rows)) {
    diagnostics.Refuse(call.place, "{} takes {}", rule.name, rule.usage);
  }
  if (call.distinct && !rule.takes_distinct) {
    diagnostics.Refuse(call.place, "{} does not take DISTINCT", rule.name);
  }
  if (!call.filter.empty() && rule.max_arguments == 0) {
    diagnostics.Refuse(call.place, "{} reads no rows, so it takes no FILTER", rule.name);
  }
  if (rule.needs_over && !call.over) {
    diagnostics.Refuse(call.place, "{} needs OVER, in the SELECT list of a query", rule.name);
  }
  if (call.ignore_nulls == rule.takes_nulls) {
    diagnostics.Refuse(call.place, "{} NULLS is not supported for {}",
                       *call.ignore_nulls ? "IGNORE" : "RESPECT", rule.name);
  }
}

// COUNT(DISTINCT a, b) counts distinct values of ROW(a, b), and skips any with a NULL field.
Expression CountedRow(std::vector<Expression> fields, const CallBinder& calls) {
  std::vector<Expression> tests;
  tests.reserve(fields.size());
  for (const Expression& field : fields) tests.push_back(calls.Call("is null", {field}));
  return calls.Call("case", {calls.Call("or", std::move(tests)), NullLiteral(Type::kNull),
                             calls.Call("row", std::move(fields))});
}

std::vector<Expression> LagArguments(const Syntax& call, const Scope& rows,
                                     Diagnostics& diagnostics) {
  const std::vector<Syntax>& given = call.arguments;
  std::vector<Expression> bound = {BindColumn(given[0], rows), WordLiteral(Type::kBigint, 1),
                                   NullLiteral(Type::kNull)};
  if (given.size() > 1) {
    bound[1] = BindAs(Type::kBigint, "the offset of lag", given[1], rows);
    if (!bound[1].literal().has_integer() || bound[1].literal().integer() < 0) {
      diagnostics.Refuse(given[1].place, "the offset of lag must be a constant, and not negative");
    }
  }
  if (given.size() > 2) bound[2] = Bind(given[2], rows);
  bound[2] = CallBinder(rows, given.back().place).Cast(bound[2], TypeOf(bound[0]));
  return bound;
}

std::vector<Expression> BindArguments(const AggregateFunction& rule, const Syntax& call,
                                      const Scope& rows, Diagnostics& diagnostics) {
  if (rule.name == "lag") return LagArguments(call, rows, diagnostics);
  const bool count = rule.name == "count";
  std::vector<Expression> bound;
  for (const Syntax& argument : call.arguments) {
    if (argument.kind == Syntax::Kind::kStar && count && !call.distinct) return {};
    bound.push_back(BindColumn(argument, rows));
    if (const Type type = TypeOf(bound.back());
        rule.needs == AggregateFunction::kString && type != Type::kString) {
      diagnostics.Refuse(argument.place, "{} takes a string, and this is {}", rule.name,
                         rows.Spell(type));
    }
  }
  if (bound.empty()) return bound;
  if (count && bound.size() > 1) {
    return {CountedRow(std::move(bound), CallBinder(rows, call.place))};
  }
  // COUNT(1) becomes COUNT(*), except in a job file, whose stored state signatures say count(1).
  if (count && !call.distinct && rows.language == Language::kScript &&
      bound[0].literal().value_case() != Expression::Literal::VALUE_NOT_SET) {
    return {};
  }
  const Type type = TypeOf(bound.back());
  const size_t place = call.arguments.back().place;
  if (rule.name == "listagg") {
    if (bound.size() == 1) bound.push_back(TextLiteral(","));
    if (!bound[1].literal().has_text()) {
      diagnostics.Refuse(place, "the separator of listagg must be a constant");
    }
  }
  if (rule.needs == AggregateFunction::kNumber && !type.is_numeric()) {
    diagnostics.Refuse(place, "{} takes a number, and this is {}", rule.name, rows.Spell(type));
  }
  if (rule.needs == AggregateFunction::kComparable && type.is_nested()) {
    diagnostics.Refuse(place, "{} cannot compare arrays, maps or rows", rule.name);
  }
  return bound;
}

Syntax CallOf(std::string name, std::vector<Syntax> arguments) {
  const size_t place = arguments[0].place;
  return {.kind = Syntax::Kind::kCall,
          .place = place,
          .text = std::move(name),
          .arguments = std::move(arguments)};
}

// Binds name(argument) with the DISTINCT, FILTER and OVER of `call`.
Expression BindPart(const Syntax& call, std::string name, Syntax argument, const Scope& scope) {
  Syntax part = call;
  part.text = std::move(name);
  part.arguments = {std::move(argument)};
  part.ignore_nulls = true;
  return Bind(part, scope);
}

Expression BindSpread(const Syntax& call, const Scope& scope, Diagnostics& diagnostics) {
  const Syntax& value = call.arguments[0];
  const Expression sum = BindPart(call, std::string(kSumOfSpread), value, scope);
  const Expression moments = BindPart(call, std::string(kMomentsOfSpread), value, scope);
  const Expression count = BindPart(call, "count", value, scope);
  if (!diagnostics.ok()) return NullLiteral(Type::kNull);
  return CallBinder(scope, call.place)
      .Call("spread of",
            {moments, count, WordLiteral(Type::kBoolean, call.text.ends_with("_pop") ? 0 : 1),
             WordLiteral(Type::kBoolean, call.text.starts_with("stddev") ? 1 : 0)},
            expr::AverageTypeOf(TypeOf(sum)));
}

Aggregate BindPartOfSpread(const Syntax& call, const Scope& rows, Diagnostics& diagnostics) {
  Syntax sum = call;
  sum.text = "sum";
  Aggregate aggregate = BindAggregate(sum, rows, diagnostics);
  if (!diagnostics.ok()) return aggregate;
  *aggregate.mutable_type() = ToProto(Type());
  if (call.text == kSumOfSpread) return aggregate;

  const Expression value = aggregate.arguments(0);
  Syntax widened = CallOf("cast", call.arguments);
  widened.type = expr::AverageTypeOf(TypeOf(value));
  *aggregate.mutable_arguments(0) = Bind(CallOf("*", {widened, widened}), rows);
  *aggregate.add_arguments() = value;
  *aggregate.mutable_type() = ToProto(Type(Type::kBytes));
  return aggregate;
}

}  // namespace

bool IsAggregate(const Syntax& syntax, const Session& session) {
  if (const proto::PluginUse* use = PluginCalledBy(syntax, session)) {
    return use->function().kind() == proto::PluginFunction::AGGREGATE;
  }
  return syntax.kind == Syntax::Kind::kCall &&
         (std::ranges::count(expr::AggregateFunctions(), syntax.text, &AggregateFunction::name) >
              0 ||
          std::ranges::count(kSpreads, syntax.text) > 0 || IsPartOfSpread(syntax));
}

bool IsCompoundAggregate(const Syntax& call, const Scope& scope) {
  if (PluginCalledBy(call, scope) != nullptr) return false;
  return std::ranges::count(kSpreads, call.text) > 0 ||
         (call.text == "array_agg" &&
          !call.ignore_nulls.value_or(scope.language != Language::kScript));
}

Expression BindCompoundAggregate(const Syntax& call, const Scope& scope, Diagnostics& diagnostics) {
  if (call.arguments.size() != 1) {
    diagnostics.Refuse(call.place, "{} takes one argument", call.text);
    return NullLiteral(Type::kNull);
  }
  if (call.text != "array_agg") return BindSpread(call, scope, diagnostics);
  // Aggregates skip NULLs. To keep them, wrap each value in a ROW and unwrap the result.
  const Expression rows = BindPart(call, call.text, CallOf("row", call.arguments), scope);
  return CallBinder(scope, call.place).Call("first fields", {rows});
}

Aggregate BindAggregate(const Syntax& call, const Scope& rows, Diagnostics& diagnostics) {
  if (const proto::PluginUse* use = PluginCalledBy(call, rows)) {
    return BindPluginAggregate(call, *use, rows);
  }
  if (IsPartOfSpread(call)) return BindPartOfSpread(call, rows, diagnostics);
  const auto rules = expr::AggregateFunctions();
  const auto rule = std::ranges::find(rules, call.text, &AggregateFunction::name);
  WEIR_CHECK(rule != rules.end());
  Aggregate aggregate;
  aggregate.set_function(static_cast<Aggregate::Function>(rule - rules.begin()));
  aggregate.set_distinct(call.distinct && rule->state != AggregateFunction::kBestValue);
  CheckForm(*rule, call, diagnostics);
  if (!diagnostics.ok()) return aggregate;
  for (Expression& argument : BindArguments(*rule, call, rows, diagnostics)) {
    *aggregate.add_arguments() = std::move(argument);
  }
  for (const Syntax& condition : call.filter) {
    *aggregate.mutable_filter() = BindAs(Type::kBoolean, "FILTER", condition, rows);
  }
  if (!diagnostics.ok()) return aggregate;

  const Type result = expr::ResultTypeOf(aggregate);
  if (expr::NestingOf(result) > kMaxTypeDepth) {
    diagnostics.Refuse(call.place, "arrays, maps and rows nest at most {} deep", kMaxTypeDepth);
  }
  *aggregate.mutable_type() = ToProto(result);
  return aggregate;
}

Type TypeOfAggregate(const Aggregate& aggregate) {
  const Type type = FromProto(aggregate.type());
  return type == Type::kNull && aggregate.function() == Aggregate::SUM
             ? expr::ResultTypeOf(aggregate)
             : type;
}

bool ShareAggregate(const Aggregate& wanted, Aggregate& known) {
  if (wanted.function() != known.function()) return false;
  Aggregate typed = wanted;
  *typed.mutable_type() = known.type();
  if (typed.SerializeAsString() != known.SerializeAsString()) return false;
  if (FromProto(known.type()) == Type::kNull) *known.mutable_type() = wanted.type();
  return true;
}

std::vector<std::string> AggregateFunctionNames() {
  std::vector<std::string> names;
  names.reserve(expr::AggregateFunctions().size() + kSpreads.size());
  for (const AggregateFunction& rule : expr::AggregateFunctions()) names.emplace_back(rule.name);
  names.erase(names.begin() + Aggregate::PLUGIN);
  names.erase(names.begin() + Aggregate::SINGLE_VALUE);
  names.insert(names.end(), kSpreads.begin(), kSpreads.end());
  return names;
}

}  // namespace weir::planner
