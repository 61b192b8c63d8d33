#pragma once

#include <cstdint>
#include <memory>

#include "common/data/column.h"
#include "expr/aggregates/aggregate_input.h"
#include "operators/window/general/window_state.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// When a window fires, as firing() tells it.
enum class Timing { kEarly, kOnTime, kLate };

// One aggregate function, applied a row at a time.
class Aggregator {
 public:
  // For the aggregate at `index`. The accumulators of a window lie in one array, in the same order.
  static std::unique_ptr<Aggregator> Create(const expr::AggregateSpecs& specs, int index);

  virtual ~Aggregator() = default;

  // `input` takes `row`. `arrival` rises from row to row among all windows that can merge.
  virtual void Add(Accumulator& state, const expr::AggregateInput& input, size_t row,
                   int64_t arrival) = 0;

  virtual void Merge(Accumulator& state, Accumulator other) = 0;

  virtual void AppendResult(const Accumulator& state, Timing timing, Column& results) = 0;

  // Null if it cannot fail. Otherwise its first failure, after which its results mean nothing.
  virtual const absl::Status* status() const { return nullptr; }
};

}  // namespace weir::operators
