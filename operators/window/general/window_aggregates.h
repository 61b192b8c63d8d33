#pragma once

#include <memory>
#include <span>
#include <vector>

#include "expr/aggregates/aggregate_input.h"
#include "operators/window/general/window_state.h"

namespace weir::operators {

// When a window fires, as firing() reports it.
enum class Timing { kEarly, kOnTime, kLate };

// Stores a window's aggregates in one Accumulator each, in a form that can be merged.
class WindowAggregates {
 public:
  explicit WindowAggregates(const expr::AggregateSpecs& specs);
  ~WindowAggregates();

  // The first failure. Results mean nothing after one.
  const absl::Status& status() const { return status_; }

  // `arrival` numbers the rows, across all windows that can merge.
  void Add(std::span<Accumulator> states, const expr::AggregateBatch& inputs, size_t row,
           int64_t arrival);
  void Merge(std::span<Accumulator> states, std::span<Accumulator> others);
  void AppendResult(std::span<const Accumulator> states, size_t index, Timing timing,
                    Column& results);

 private:
  class Storage;

  absl::Status status_;
  std::vector<std::unique_ptr<Storage>> storages_;
};

}  // namespace weir::operators
