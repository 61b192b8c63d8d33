#include "planner/binder/aggregates.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/check.h"
#include "expr/numbers.h"
#include "planner/binder/calls.h"
#include "planner/binder/plugin_calls.h"
#include "planner/plan/literals.h"

namespace weir::planner {
namespace {

using proto::Aggregate;
using proto::Expression;

// What an aggregate needs of its last argument.
enum class Needs { kAnything, kComparable, kNumber, kString };

struct Rule {
  std::string_view name;
  Needs needs = Needs::kAnything;
  bool takes_distinct = false;
  int least_arguments = 1;
  int most_arguments = 1;
  std::string_view usage = "one argument";
};

// Indexed by Aggregate::Function.
constexpr std::array<Rule, Aggregate::Function_ARRAYSIZE> kRules = {{
    {"count", Needs::kAnything, true, 1, 1, "one argument, or *"},
    {"sum", Needs::kNumber, true},
    {"min", Needs::kComparable, true},
    {"max", Needs::kComparable, true},
    {"avg", Needs::kNumber, true},
    {"first_value"},
    {"last_value"},
    {"array_agg", Needs::kAnything, true},
    {"min_by", Needs::kComparable, false, 2, 2, "a value and what to rank it by"},
    {"max_by", Needs::kComparable, false, 2, 2, "a value and what to rank it by"},
    {"approx_count_distinct", Needs::kComparable},
    {"firing", Needs::kAnything, false, 0, 0, "no arguments"},
    {"listagg", Needs::kString, true, 1, 2, "a string, and perhaps a separator"},
    {"collect", Needs::kAnything, true},
    {"single value"},
    {"lag", Needs::kAnything, false, 1, 3, "a value, and perhaps an offset and a default"},
    {"plug-in"},
}};

constexpr std::array<std::string_view, 6> kSpreads = {"stddev",   "stddev_pop", "stddev_samp",
                                                      "variance", "var_pop",    "var_samp"};

// The two sums of a variance, as common/graph/moments.h has them. No query can spell these names.
constexpr std::string_view kSumOfSpread = "sum of spread";
constexpr std::string_view kMomentsOfSpread = "moments of spread";

bool IsPartOfSpread(const Syntax& call) {
  return call.text == kSumOfSpread || call.text == kMomentsOfSpread;
}

Type AverageOf(const Type& type) {
  if (type.kind() != Type::kDecimal) return type;
  return Type::Decimal(Type::kMaxDecimalDigits, expr::AverageScale(type.scale()));
}

Type ResultOf(const Aggregate& aggregate) {
  Type first = aggregate.arguments().empty() ? Type() : TypeOf(aggregate.arguments(0));
  switch (aggregate.function()) {
    case Aggregate::COUNT:
    case Aggregate::APPROX_COUNT_DISTINCT:
      return Type::kBigint;
    case Aggregate::SUM:
      if (first.kind() != Type::kDecimal) return first;
      return Type::Decimal(Type::kMaxDecimalDigits, first.scale());
    case Aggregate::AVG:
      return AverageOf(first);
    case Aggregate::FIRING:
      return Type::kString;
    case Aggregate::ARRAY_AGG:
      return Type::ArrayOf(first);
    case Aggregate::COLLECT:
      return Type::MapOf(first, Type::kInt);
    default:
      return first;
  }
}

void CheckForm(const Rule& rule, const Syntax& call, Diagnostics& diagnostics) {
  const bool counts_rows = rule.name == "count" && call.distinct;
  if (std::ssize(call.arguments) < rule.least_arguments ||
      (std::ssize(call.arguments) > rule.most_arguments && !counts_rows)) {
    diagnostics.Refuse(call.place, "{} takes {}", rule.name, rule.usage);
  }
  if (call.distinct && !rule.takes_distinct) {
    diagnostics.Refuse(call.place, "{} does not take DISTINCT", rule.name);
  }
  if (!call.filter.empty() && rule.most_arguments == 0) {
    diagnostics.Refuse(call.place, "{} reads no rows, so it takes no FILTER", rule.name);
  }
  if (rule.name == "lag" && !call.over) {
    diagnostics.Refuse(call.place, "lag needs OVER, in the SELECT list of a query");
  }
  if (call.ignore_nulls == (rule.name == "lag")) {
    diagnostics.Refuse(call.place, "{} NULLS is not supported for {}",
                       *call.ignore_nulls ? "IGNORE" : "RESPECT", rule.name);
  }
}

// COUNT(DISTINCT a, b) counts rows of the two, apart from those that hold a null.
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
  std::vector<Expression> bound = {BindColumn(given[0], rows, diagnostics),
                                   WordLiteral(Type::kBigint, 1), NullLiteral(Type::kNull)};
  if (given.size() > 1) {
    bound[1] = BindAs(Type::kBigint, "the offset of lag", given[1], rows, diagnostics);
    if (!bound[1].literal().has_integer() || bound[1].literal().integer() < 0) {
      diagnostics.Refuse(given[1].place, "the offset of lag must be a constant, and not negative");
    }
  }
  if (given.size() > 2) bound[2] = Bind(given[2], rows, diagnostics);
  bound[2] = BindCast(bound[2], TypeOf(bound[0]), given.back().place, rows, diagnostics);
  return bound;
}

std::vector<Expression> BindArguments(const Rule& rule, const Syntax& call, const Scope& rows,
                                      Diagnostics& diagnostics) {
  if (rule.name == "lag") return LagArguments(call, rows, diagnostics);
  const bool count = rule.name == "count";
  std::vector<Expression> bound;
  for (const Syntax& argument : call.arguments) {
    if (argument.kind == Syntax::Kind::kStar && count && !call.distinct) return {};
    bound.push_back(BindColumn(argument, rows, diagnostics));
    if (const Type type = TypeOf(bound.back());
        rule.needs == Needs::kString && type != Type::kString) {
      diagnostics.Refuse(argument.place, "{} takes a string, and this is {}", rule.name,
                         rows.Spell(type));
    }
  }
  if (bound.empty()) return bound;
  if (count && bound.size() > 1) {
    return {CountedRow(std::move(bound), CallBinder(rows, call.place, diagnostics))};
  }
  // In a job file count(1) stays, since its stored state goes by that name.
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
  if (rule.needs == Needs::kNumber && !type.is_numeric()) {
    diagnostics.Refuse(place, "{} takes a number, and this is {}", rule.name, rows.Spell(type));
  }
  if (rule.needs == Needs::kComparable && type.is_nested()) {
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

// The aggregate `name` of `argument`, over the rows that `call` takes.
Expression BindPart(const Syntax& call, std::string name, Syntax argument, const Scope& scope,
                    Diagnostics& diagnostics) {
  Syntax part = call;
  part.text = std::move(name);
  part.arguments = {std::move(argument)};
  part.ignore_nulls = true;
  return Bind(part, scope, diagnostics);
}

Expression BindSpread(const Syntax& call, const Scope& scope, Diagnostics& diagnostics) {
  const Syntax& value = call.arguments[0];
  const Expression sum = BindPart(call, std::string(kSumOfSpread), value, scope, diagnostics);
  const Expression moments =
      BindPart(call, std::string(kMomentsOfSpread), value, scope, diagnostics);
  const Expression count = BindPart(call, "count", value, scope, diagnostics);
  if (!diagnostics.ok()) return NullLiteral(Type::kNull);
  return CallBinder(scope, call.place, diagnostics)
      .Call("spread of",
            {moments, count, WordLiteral(Type::kBoolean, call.text.ends_with("_pop") ? 0 : 1),
             WordLiteral(Type::kBoolean, call.text.starts_with("stddev") ? 1 : 0)},
            AverageOf(TypeOf(sum)));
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
  widened.type = AverageOf(TypeOf(value));
  *aggregate.mutable_arguments(0) = Bind(CallOf("*", {widened, widened}), rows, diagnostics);
  *aggregate.add_arguments() = value;
  *aggregate.mutable_type() = ToProto(Type(Type::kBytes));
  return aggregate;
}

}  // namespace

bool IsAggregate(const Syntax& syntax, const Diagnostics& diagnostics) {
  if (const proto::PluginUse* use = PluginCalledBy(syntax, diagnostics)) {
    return use->function().kind() == proto::PluginFunction::AGGREGATE;
  }
  return syntax.kind == Syntax::Kind::kCall &&
         (std::ranges::count(kRules, syntax.text, &Rule::name) > 0 ||
          std::ranges::count(kSpreads, syntax.text) > 0 || IsPartOfSpread(syntax));
}

bool IsCompoundAggregate(const Syntax& call, const Scope& scope, const Diagnostics& diagnostics) {
  if (PluginCalledBy(call, diagnostics) != nullptr) return false;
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
  // Aggregates skip nulls, but not rows that hold one.
  const Expression rows =
      BindPart(call, call.text, CallOf("row", call.arguments), scope, diagnostics);
  return BindCall("first fields", {rows}, call.place, scope, diagnostics);
}

Aggregate BindAggregate(const Syntax& call, const Scope& rows, Diagnostics& diagnostics) {
  if (const proto::PluginUse* use = PluginCalledBy(call, diagnostics)) {
    return BindPluginAggregate(call, *use, rows, diagnostics);
  }
  if (IsPartOfSpread(call)) return BindPartOfSpread(call, rows, diagnostics);
  const auto* rule = std::ranges::find(kRules, call.text, &Rule::name);
  WEIR_CHECK(rule != kRules.end());
  Aggregate aggregate;
  aggregate.set_function(static_cast<Aggregate::Function>(rule - kRules.begin()));
  aggregate.set_distinct(call.distinct && aggregate.function() != Aggregate::MIN &&
                         aggregate.function() != Aggregate::MAX);
  CheckForm(*rule, call, diagnostics);
  if (!diagnostics.ok()) return aggregate;
  for (Expression& argument : BindArguments(*rule, call, rows, diagnostics)) {
    *aggregate.add_arguments() = std::move(argument);
  }
  for (const Syntax& condition : call.filter) {
    *aggregate.mutable_filter() = BindAs(Type::kBoolean, "FILTER", condition, rows, diagnostics);
  }
  if (!diagnostics.ok()) return aggregate;

  const Type result = ResultOf(aggregate);
  if (expr::NestingOf(result) > kMaxTypeDepth) {
    diagnostics.Refuse(call.place, "arrays, maps and rows nest at most {} deep", kMaxTypeDepth);
  }
  *aggregate.mutable_type() = ToProto(result);
  return aggregate;
}

Type TypeOfAggregate(const Aggregate& aggregate) {
  const Type type = FromProto(aggregate.type());
  return type == Type::kNull && aggregate.function() == Aggregate::SUM ? ResultOf(aggregate) : type;
}

bool ShareAggregate(const Aggregate& wanted, Aggregate& known) {
  if (wanted.function() != known.function()) return false;
  Aggregate typed = wanted;
  *typed.mutable_type() = known.type();
  if (typed.SerializeAsString() != known.SerializeAsString()) return false;
  if (FromProto(known.type()) == Type::kNull) *known.mutable_type() = wanted.type();
  return true;
}

std::string NameOf(const Aggregate& aggregate) {
  if (aggregate.has_plugin()) return aggregate.plugin().function().name();
  return std::string(kRules[aggregate.function()].name);
}

std::vector<std::string> AggregateFunctionNames() {
  std::vector<std::string> names;
  names.reserve(kRules.size());
  for (const Rule& rule : kRules) names.emplace_back(rule.name);
  names.erase(names.begin() + Aggregate::PLUGIN);
  names.erase(names.begin() + Aggregate::SINGLE_VALUE);
  names.insert(names.end(), kSpreads.begin(), kSpreads.end());
  return names;
}

}  // namespace weir::planner
