#include "expr/aggregates/aggregate_function.h"

#include <array>

#include "common/base/check.h"
#include "expr/numbers.h"

namespace weir::expr {
namespace {

using Spec = proto::Aggregate;
using enum AggregateFunction::State;
using enum AggregateFunction::Order;
using enum AggregateFunction::Needs;

constexpr std::string_view kByUsage = "a value and what to rank it by";

// clang-format off
constexpr std::array<AggregateFunction, Spec::Function_ARRAYSIZE> kAggregateFunctions = {{
    {.name = "count", .state = kCount, .two_phase = true, .takes_distinct = true,
     .usage = "one argument, or *"},
    {.name = "sum", .state = kSum, .two_phase = true, .needs = kNumber, .takes_distinct = true},
    {.name = "min", .order = kByValue, .two_phase = true, .needs = kComparable,
     .takes_distinct = true},
    {.name = "max", .order = kByValue, .descending = true, .two_phase = true, .needs = kComparable,
     .takes_distinct = true},
    {.name = "avg", .state = kSum, .needs = kNumber, .takes_distinct = true},
    {.name = "first_value"},
    {.name = "last_value", .descending = true},
    {.name = "array_agg", .state = kAllValues, .takes_distinct = true},
    {.name = "min_by", .order = kBySecondArgument, .needs = kComparable,
     .min_arguments = 2, .max_arguments = 2, .usage = kByUsage},
    {.name = "max_by", .order = kBySecondArgument, .descending = true, .needs = kComparable,
     .min_arguments = 2, .max_arguments = 2, .usage = kByUsage},
    {.name = "approx_count_distinct", .state = kSketch, .needs = kComparable},
    {.name = "firing", .state = kNoState, .needs_window = true,
     .min_arguments = 0, .max_arguments = 0, .usage = "no arguments"},
    {.name = "listagg", .state = kAllValues, .needs = kString, .takes_distinct = true,
     .max_arguments = 2, .usage = "a string, and perhaps a separator"},
    {.name = "collect", .state = kAllValues, .order = kByValue, .takes_distinct = true},
    {.name = "single value", .state = kAllValues, .takes_nulls = true, .mergeable = false},
    {.name = "lag", .state = kLastRows, .takes_nulls = true, .mergeable = false, .needs_over = true,
     .max_arguments = 3, .usage = "a value, and perhaps an offset and a default"},
    {.name = "plug-in", .state = kPluginState},
}};
// clang-format on

}  // namespace

std::span<const AggregateFunction> AggregateFunctions() { return kAggregateFunctions; }

const AggregateFunction& FunctionOf(const Spec& aggregate) {
  WEIR_CHECK(Spec::Function_IsValid(aggregate.function()));
  return kAggregateFunctions[aggregate.function()];
}

bool IsRetractable(const Spec& aggregate) {
  return FunctionOf(aggregate).state != kPluginState || aggregate.plugin().function().retracts();
}

bool IsFixedWidth(const Spec& aggregate) {
  const AggregateFunction& function = FunctionOf(aggregate);
  if (function.state != kBestValue) return function.state == kCount || function.state == kSum;
  return function.order == kByValue && FromProto(aggregate.type()).layout() == Layout::kWord;
}

bool NeedsDistinctValues(const Spec& aggregate) {
  return aggregate.distinct() && FunctionOf(aggregate).state != kBestValue;
}

Type ResultTypeOf(const Spec& aggregate) {
  Type first = ArgumentTypeOf(aggregate);
  switch (aggregate.function()) {
    case Spec::COUNT:
    case Spec::APPROX_COUNT_DISTINCT:
      return Type::kBigint;
    case Spec::SUM:
      if (first.kind() != Type::kDecimal) return first;
      return Type::Decimal(Type::kMaxDecimalDigits, first.scale());
    case Spec::AVG:
      return AverageTypeOf(first);
    case Spec::FIRING:
      return Type::kString;
    case Spec::ARRAY_AGG:
      return Type::ArrayOf(first);
    case Spec::COLLECT:
      return Type::MapOf(first, Type::kInt);
    default:
      return first;
  }
}

Type AverageTypeOf(const Type& argument) {
  if (argument.kind() != Type::kDecimal) return argument;
  return Type::Decimal(Type::kMaxDecimalDigits, AverageScale(argument.scale()));
}

Type ArgumentTypeOf(const Spec& aggregate) {
  return aggregate.arguments().empty() ? Type() : FromProto(aggregate.arguments(0).type());
}

}  // namespace weir::expr
