#pragma once

#include <cstdint>
#include <memory>

#include "expr/aggregates/aggregate_input.h"
#include "state/state_table.h"

namespace weir::operators {

// An aggregate function that remembers values, for RunningAggregates. For each key it has one word,
// zero at first, and some spaces of a StateTable. It reports a failure to the table.
class KeptValues {
 public:
  static constexpr uint16_t kSpaces = 2;

  // Unless it `retracts`, it keeps only the values that can still be part of a result.
  static std::unique_ptr<KeptValues> Create(const proto::Aggregate& spec, state::StateTable& table,
                                            uint16_t first_space, bool retracts);

  virtual ~KeptValues() = default;

  // `input` takes `row`.
  virtual void Add(const state::StateKey& key, int64_t& word, const expr::AggregateInput& input,
                   size_t row) = 0;

  // Returns false if it does not hold the value.
  virtual bool Remove(const state::StateKey& key, int64_t& word, const expr::AggregateInput& input,
                      size_t row) = 0;

  virtual void AppendResult(const state::StateKey& key, int64_t word, Column& results) = 0;

  void Clear(const state::StateKey& key);

 protected:
  KeptValues(state::StateTable& table, uint16_t first_space) : table_(table), space_(first_space) {}

  state::StateTable& table_;
  const uint16_t space_;
};

}  // namespace weir::operators
