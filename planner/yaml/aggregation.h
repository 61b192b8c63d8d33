// Reads a window operator's `aggregate` and `having`, or its `function`.
#pragma once

#include <optional>

#include "planner/yaml/setting.h"
#include "proto/graph.pb.h"

namespace weir::planner {

// A window computes bare aggregates only. A Calc after it does all else: sum(v) / count(*) is two
// aggregates and a division.
struct Aggregation {
  Schema window_schema;
  std::optional<proto::Calc> after;
  Schema schema;  // What users see: that of `after`, if there is one.
};

// Adds the aggregates to `window`, which has its shape and keys.
Aggregation ReadAggregation(const Setting& op, const Schema& input, proto::Window& window);

}  // namespace weir::planner
