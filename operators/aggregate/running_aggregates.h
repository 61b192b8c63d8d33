#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/aggregates/aggregate_input.h"
#include "expr/aggregates/fixed_width_aggregate.h"
#include "operators/aggregate/seen_values.h"
#include "operators/aggregate/value_state.h"
#include "state/state_table.h"

namespace weir::operators {

// The aggregates of a GROUP BY or an OVER, which rows enter and may leave one at a time. A key's
// state is some words, which the caller keeps, and whatever values the functions have to remember,
// which lie in a StateTable and may be of any number.
class RunningAggregates {
 public:
  struct Options {
    bool retracts = false;     // Remove may be called.
    bool expires = false;      // Clear may be called even though Remove is not.
    uint16_t first_space = 0;  // Those from here on are free.
  };

  RunningAggregates(const expr::AggregateSpecs& specs, state::StateTable& table, Options options);

  // They are zero at first.
  size_t words() const { return words_; }

  // Says that `row` will be added, as StateTable::Prefetch does.
  void Prefetch(const state::StateKey& key, const std::vector<expr::AggregateInput>& inputs,
                size_t row) {
    for (SeenValues& seen : seen_) seen.Prefetch(key, inputs, row);
    for (const uint16_t space : map_spaces_) table_.Prefetch(key, {space, 0});
  }

  void Add(const state::StateKey& key, int64_t* words,
           const std::vector<expr::AggregateInput>& inputs, size_t row);

  // Returns false if an aggregate is known not to hold its value.
  bool Remove(const state::StateKey& key, int64_t* words,
              const std::vector<expr::AggregateInput>& inputs, size_t row);

  // Appends a value to each of `results`. One that is out of the range of its type is NULL, and
  // makes this return InvalidArgument.
  absl::Status AppendResults(const state::StateKey& key, const int64_t* words,
                             std::span<Column> results);

  void Clear(const state::StateKey& key, int64_t* words);

 private:
  // One of `in_words` and `kept` computes it.
  struct Slot {
    std::optional<expr::WordAggregate> in_words;
    std::unique_ptr<KeptValues> kept;
    size_t word = 0;
    std::optional<uint16_t> distinct_space;
    bool in_seen = false;  // One of `seen_` tells which values are distinct.
  };

  void ShareSeenValues(const expr::AggregateSpecs& specs);
  static void AddTo(const Slot& slot, const state::StateKey& key, int64_t* words,
                    const expr::AggregateInput& input, size_t row);

  // Counts a value in. True if it is the first of its kind.
  bool CountIn(const state::StateKey& key, uint16_t space, const Column& values, size_t row);

  // Counts it out, and returns how many of its kind there were.
  int64_t CountOut(const state::StateKey& key, uint16_t space, const Column& values, size_t row);

  // False if the aggregate does not hold the value.
  bool RemoveFrom(const Slot& slot, const state::StateKey& key, int64_t* words,
                  const expr::AggregateInput& input, size_t row);

  state::StateTable& table_;
  std::vector<Slot> slots_;
  std::vector<SeenValues> seen_;
  std::vector<uint16_t> map_spaces_;  // Where a key has a SortedMap that each row goes to.
  size_t words_ = 0;
  ByteBuffer scratch_;
};

}  // namespace weir::operators
