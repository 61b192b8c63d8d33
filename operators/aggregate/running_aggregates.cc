#include "operators/aggregate/running_aggregates.h"

#include <algorithm>
#include <bit>

#include "expr/determinism.h"

namespace weir::operators {

RunningAggregates::RunningAggregates(const expr::AggregateSpecs& specs, StateTable& table,
                                     Options options)
    : table_(table), header_bytes_(options.header_bytes) {
  using Use = expr::FixedWidthAggregate::Use;
  const expr::FixedWidthAggregate::Layout layout(
      specs, options.retracts ? Use::kRetracting : Use::kRunning);
  words_ = layout.words;
  // Each aggregate has one space for DISTINCT, and then those of its ValueStorage.
  const auto space_of = [&](int index) {
    return static_cast<uint16_t>(options.first_space + index * (1 + ValueStorage::kSpaces));
  };
  for (int i = 0; i < specs.size(); ++i) {
    Slot& slot =
        slots_.emplace_back(Slot{.fixed = layout.slots[i].aggregate, .word = layout.slots[i].word});
    if (slot.fixed) continue;
    map_spaces_.push_back(space_of(i) + 1);
    slot.values = ValueStorage::Create(specs[i], table, map_spaces_.back(), options.retracts);
  }
  // Aggregates without a FILTER go first, since only they can share their values with others. The
  // stored state depends on this order.
  for (const bool filtered : {false, true}) {
    for (int i = 0; i < specs.size(); ++i) {
      const bool distinct = expr::NeedsDistinctValues(specs[i]) ||
                            expr::FunctionOf(specs[i]).state == expr::AggregateFunction::kSketch;
      if (!distinct || specs[i].has_filter() != filtered) continue;
      AddFilter(specs, i, space_of(i), /*counted=*/options.retracts || options.expires);
    }
  }
}

void RunningAggregates::AddFilter(const expr::AggregateSpecs& specs, int index, uint16_t space,
                                  bool counted) {
  const auto shared = std::ranges::find_if(filters_, [&](const DistinctFilter& filter) {
    const proto::Aggregate& first = specs[static_cast<int>(filter.members().front())];
    return !counted && filter.members().size() < DistinctFilter::kMaxMembers &&
           !first.has_filter() && first.arguments_size() == 1 &&
           specs[index].arguments_size() == 1 &&
           expr::GiveSameValues(first.arguments(0), specs[index].arguments(0));
  });
  slots_[index].filter = shared - filters_.begin();
  if (shared != filters_.end()) return shared->AddMember(index);
  filters_.emplace_back(table_, space, counted, index);
}

void RunningAggregates::Add(const StateKey& key, int64_t* words, const expr::AggregateBatch& inputs,
                            size_t row) {
  const auto add_to = [&](size_t i) {
    const Slot& slot = slots_[i];
    if (slot.fixed) return slot.fixed->Add(words, inputs[i].value.get(), row);
    slot.values->Add(key, words[slot.word], inputs[i], row);
  };
  for (DistinctFilter& filter : filters_) {
    for (unsigned takers = filter.Add(key, inputs, row); takers != 0; takers &= takers - 1) {
      add_to(filter.members()[std::countr_zero(takers)]);
    }
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].filter && inputs[i].Takes(row)) add_to(i);
  }
}

bool RunningAggregates::Retract(const StateKey& key, int64_t* words,
                                const expr::AggregateBatch& inputs, size_t row) {
  bool found = true;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    const expr::AggregateInput& input = inputs[i];
    if (!input.Takes(row)) continue;
    const int64_t copies = slot.filter ? filters_[*slot.filter].Retract(key, *input.value, row) : 1;
    if (copies > 1) continue;
    const bool retracted =
        copies == 1 && (slot.fixed ? slot.fixed->Retract(words, input.value.get(), row)
                                   : slot.values->Retract(key, words[slot.word], input, row));
    found = found && retracted;
  }
  return found;
}

absl::Status RunningAggregates::AppendResults(const StateKey& key, const int64_t* words,
                                              std::span<Column> results) {
  absl::Status status;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.fixed) {
      status.Update(slot.fixed->AppendResult(words, results[i]));
    } else {
      slot.values->AppendResult(key, words[slot.word], results[i]);
    }
  }
  return status;
}

void RunningAggregates::Clear(const StateKey& key, int64_t* words) {
  for (DistinctFilter& filter : filters_) filter.Clear(key);
  for (const Slot& slot : slots_) {
    if (slot.values) slot.values->Clear(key);
  }
  std::fill_n(words, words_, 0);
}

}  // namespace weir::operators
