#pragma once

#include <vector>

#include "expr/aggregates/aggregate_input.h"
#include "operators/core/keyed_state.h"

namespace weir::operators {

// Implements DISTINCT for GROUP BY and OVER, by remembering the values of each key.
//
// If values can be retracted or expire, they are `counted` in a SortedMap. Otherwise each value is
// a record of its own, which is faster to find, and aggregates of one argument share a filter: the
// record has a bit for each member. The first member must take every row that another takes.
class DistinctFilter {
 public:
  static constexpr size_t kMaxMembers = 8;

  DistinctFilter(StateTable& table, uint16_t space, bool counted, size_t first_member)
      : table_(&table), space_(space), counted_(counted), members_{first_member} {}

  // Indexes of aggregates.
  const std::vector<size_t>& members() const { return members_; }
  void AddMember(size_t member) { members_.push_back(member); }

  void Prefetch(const StateKey& key, const expr::AggregateBatch& inputs, size_t row);
  // Bit i of the result is set if member i takes the row, and its value is new to that member.
  uint8_t Add(const StateKey& key, const expr::AggregateBatch& inputs, size_t row);
  // Returns how many copies of the value there were before.
  int64_t Retract(const StateKey& key, const Column& values, size_t row);
  void Clear(const StateKey& key);

 private:
  StateTable* table_;
  uint16_t space_;
  bool counted_;
  std::vector<size_t> members_;
  ByteBuffer bytes_;
};

}  // namespace weir::operators
