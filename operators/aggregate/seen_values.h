#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "expr/aggregates/aggregate_input.h"
#include "state/state_table.h"

namespace weir::operators {

// The values that some DISTINCT aggregates of one argument have seen, where none is ever taken back
// or forgotten. Nothing will ask for all of them, so each is a record, found in one step, with a
// bit for each aggregate. The first aggregate takes every row that any of the others takes.
class SeenValues {
 public:
  static constexpr size_t kMostMembers = 8;

  SeenValues(state::StateTable& table, uint16_t space, size_t first_member)
      : table_(&table), space_(space), members_{first_member} {}

  // Indexes of aggregates.
  const std::vector<size_t>& members() const { return members_; }
  void Join(size_t member) { members_.push_back(member); }

  void Prefetch(const state::StateKey& key, const std::vector<expr::AggregateInput>& inputs,
                size_t row);

  // Notes the row's value. Bit i of the result says that member i takes it for the first time.
  uint8_t See(const state::StateKey& key, const std::vector<expr::AggregateInput>& inputs,
              size_t row);

 private:
  state::StateTable* table_;
  uint16_t space_;
  std::vector<size_t> members_;
  ByteBuffer bytes_;
};

}  // namespace weir::operators
