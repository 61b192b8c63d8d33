// The table of aggregate functions. Planning and execution both go by its traits.
//
// A function's logic is in FixedWidthAggregate, ValueAggregate, distinct_sketch.h or a plug-in, and
// does not know where its state is stored. That is up to the operators.
#pragma once

#include <span>
#include <string_view>

#include "common/data/type.h"
#include "proto/graph.pb.h"

namespace weir::expr {

struct AggregateFunction {
  // What the function has to remember of its input.
  enum State {
    kCount,
    kSum,
    kBestValue,  // The value that is first in `order`. To retract, it needs all values.
    kAllValues,  // In `order`.
    kLastRows,   // A fixed number of the latest values.
    kSketch,     // Outside windows, an exact distinct count is kept instead.
    kPluginState,
    kNoState,
  };
  enum Order { kByArrival, kByValue, kBySecondArgument };
  enum Needs { kAnything, kComparable, kNumber, kString };  // Of the last argument.

  // Whether equal values are kept once, with their number, as for COLLECT.
  bool counts_copies() const { return state == kAllValues && order == kByValue; }

  std::string_view name;
  State state = kBestValue;
  Order order = kByArrival;
  bool descending = false;
  bool takes_nulls = false;  // Most functions skip a row whose argument is NULL.
  bool mergeable = true;     // Two accumulators can be merged into one, as windows require.
  bool two_phase = false;    // Its partial results can be aggregated again. See PreAggregate.
  bool needs_window = false;
  bool needs_over = false;

  Needs needs = kAnything;
  bool takes_distinct = false;
  int min_arguments = 1;
  int max_arguments = 1;
  std::string_view usage = "one argument";
};

// Indexed by proto::Aggregate::Function.
std::span<const AggregateFunction> AggregateFunctions();
const AggregateFunction& FunctionOf(const proto::Aggregate& aggregate);

// These traits also depend on the call.
bool IsRetractable(const proto::Aggregate& aggregate);
// Whether its state is a fixed number of 64-bit words while no row is retracted.
bool IsFixedWidth(const proto::Aggregate& aggregate);
// Whether repeated values must be filtered out. DISTINCT makes no difference to MIN and MAX.
bool NeedsDistinctValues(const proto::Aggregate& aggregate);

// For a built-in function.
Type ResultTypeOf(const proto::Aggregate& aggregate);
Type AverageTypeOf(const Type& argument);
// Of the first argument, if there is one.
Type ArgumentTypeOf(const proto::Aggregate& aggregate);

}  // namespace weir::expr
