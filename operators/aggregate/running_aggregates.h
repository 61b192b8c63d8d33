#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/aggregates/fixed_width_aggregate.h"
#include "operators/aggregate/distinct_filter.h"
#include "operators/aggregate/value_storage.h"

namespace weir::operators {

// Stores the aggregates of a GROUP BY or an OVER, where rows are added and retracted one at a time.
// Fixed-width accumulators are in the key's head record, and all else in a ValueStorage.
class RunningAggregates {
 public:
  struct Options {
    bool retracts = false;     // Retract may be called.
    bool expires = false;      // Clear may be called.
    size_t header_bytes = 0;   // What precedes the accumulators in a key's head record.
    uint16_t first_space = 0;  // This space and all later ones may be used.
  };

  RunningAggregates(const expr::AggregateSpecs& specs, StateTable& table, Options options);

  size_t head_bytes() const { return header_bytes_ + words_ * sizeof(int64_t); }
  // Makes `head` large enough, and returns its accumulators. They are zero at first.
  int64_t* Edit(StateRecord& head) const {
    return reinterpret_cast<int64_t*>(head.EditAtLeast(head_bytes()) + header_bytes_);
  }

  void Prefetch(const StateKey& key, const expr::AggregateBatch& inputs, size_t row) {
    for (DistinctFilter& filter : filters_) filter.Prefetch(key, inputs, row);
    for (const uint16_t space : map_spaces_) table_.Prefetch(key, {space, 0});
  }

  void Add(const StateKey& key, int64_t* words, const expr::AggregateBatch& inputs, size_t row);

  // Returns false if an aggregate is known not to hold the row's value.
  bool Retract(const StateKey& key, int64_t* words, const expr::AggregateBatch& inputs, size_t row);

  // Appends a value to each of `results`. On overflow, appends NULL and returns InvalidArgument.
  absl::Status AppendResults(const StateKey& key, const int64_t* words, std::span<Column> results);

  void Clear(const StateKey& key, int64_t* words);

 private:
  // Has either `fixed` or `values`.
  struct Slot {
    std::optional<expr::FixedWidthAggregate> fixed;
    std::unique_ptr<ValueStorage> values;
    size_t word = 0;
    std::optional<size_t> filter;  // Its index in `filters_`, for DISTINCT.
  };

  void AddFilter(const expr::AggregateSpecs& specs, int index, uint16_t space, bool counted);

  StateTable& table_;
  const size_t header_bytes_;
  std::vector<Slot> slots_;
  std::vector<DistinctFilter> filters_;
  std::vector<uint16_t> map_spaces_;  // Of the slots' `values`.
  size_t words_ = 0;
};

}  // namespace weir::operators
