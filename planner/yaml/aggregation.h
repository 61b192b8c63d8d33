// Reads a window operator's `aggregate` and `having`, or its `function`.
#pragma once

#include <optional>

#include "planner/binder/expression_binder.h"
#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// The window node computes only aggregates, and a Calc after it computes the rest. For example,
// sum(v) / count(*) is two aggregates and a division.
struct Aggregation {
  Schema window_schema;
  std::optional<proto::Calc> after;
  Schema schema;  // The operator's output, after the Calc if there is one.
};

// Adds the aggregates to `window`, which has its shape and keys.
Aggregation ReadAggregation(const Setting& op, const Scope& input, proto::Window& window);

}  // namespace weir::planner
