#include "operators/aggregate/running_aggregates.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/data/value_codec.h"
#include "expr/determinism.h"
#include "state/sorted_map.h"

namespace weir::operators {

RunningAggregates::RunningAggregates(const expr::AggregateSpecs& specs, state::StateTable& table,
                                     Options options)
    : table_(table) {
  using Spec = proto::Aggregate;
  using Use = expr::WordAggregate::Use;
  const bool only_grows = !options.retracts && !options.expires;
  const expr::WordAggregate::Layout layout(specs,
                                           options.retracts ? Use::kRetracting : Use::kRunning);
  words_ = layout.words;
  uint16_t space = options.first_space;
  for (const Spec& spec : specs) {
    const auto& [in_words, word] = layout.slots[slots_.size()];
    Slot& slot = slots_.emplace_back(Slot{.in_words = in_words, .word = word});
    const bool extreme = spec.function() == Spec::MIN || spec.function() == Spec::MAX;
    const bool approximate = spec.function() == Spec::APPROX_COUNT_DISTINCT;  // Counted exactly.
    if ((spec.distinct() && !extreme) || approximate) slot.distinct_space = space;
    if (slot.distinct_space && !only_grows) map_spaces_.push_back(space);
    if (!slot.in_words) {
      slot.kept = KeptValues::Create(spec, table, space + 1, options.retracts);
      map_spaces_.push_back(space + 1);
    }
    space += 1 + KeptValues::kSpaces;
  }
  if (only_grows) ShareSeenValues(specs);
}

// Those without a filter come first, since only they can be joined. Who shares with whom shows in
// the stored state.
void RunningAggregates::ShareSeenValues(const expr::AggregateSpecs& specs) {
  for (const bool filtered : {false, true}) {
    for (int i = 0; i < specs.size(); ++i) {
      Slot& slot = slots_[i];
      if (!slot.distinct_space || specs[i].has_filter() != filtered) continue;
      const auto host = std::ranges::find_if(seen_, [&](const SeenValues& seen) {
        const proto::Aggregate& first = specs[static_cast<int>(seen.members().front())];
        return seen.members().size() < SeenValues::kMostMembers && !first.has_filter() &&
               first.arguments_size() == 1 && specs[i].arguments_size() == 1 &&
               expr::GiveSameValues(first.arguments(0), specs[i].arguments(0));
      });
      if (host == seen_.end()) {
        seen_.emplace_back(table_, *slot.distinct_space, i);
      } else {
        host->Join(i);
      }
      slot.in_seen = true;
    }
  }
}

bool RunningAggregates::CountIn(const state::StateKey& key, uint16_t space, const Column& values,
                                size_t row) {
  scratch_.Clear();
  EncodeValue(values, row, scratch_);
  return state::SortedMap(table_, key, space).CountIn(scratch_.view()) == 0;
}

int64_t RunningAggregates::CountOut(const state::StateKey& key, uint16_t space,
                                    const Column& values, size_t row) {
  scratch_.Clear();
  EncodeValue(values, row, scratch_);
  state::SortedMap counts(table_, key, space);
  const int64_t count = counts.CountOut(scratch_.view());
  if (count > 0 || !values.type().is_floating()) return count;
  if (values.Double(row) != 0 && !std::isnan(values.Double(row))) return 0;
  // Format 1 kept the sign of a zero or a NaN.
  StoreWord(scratch_.data() + 1, values.Int(row) ^ INT64_MIN);
  return counts.CountOut(scratch_.view());
}

inline void RunningAggregates::AddTo(const Slot& slot, const state::StateKey& key, int64_t* words,
                                     const expr::AggregateInput& input, size_t row) {
  if (slot.in_words) {
    slot.in_words->Add(words, input.value.get(), row);
  } else {
    slot.kept->Add(key, words[slot.word], input, row);
  }
}

void RunningAggregates::Add(const state::StateKey& key, int64_t* words,
                            const std::vector<expr::AggregateInput>& inputs, size_t row) {
  for (SeenValues& seen : seen_) {
    for (unsigned takers = seen.See(key, inputs, row); takers != 0; takers &= takers - 1) {
      const size_t i = seen.members()[std::countr_zero(takers)];
      AddTo(slots_[i], key, words, inputs[i], row);
    }
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    const expr::AggregateInput& input = inputs[i];
    if (slot.in_seen || !input.Takes(row)) continue;
    if (slot.distinct_space && !CountIn(key, *slot.distinct_space, *input.value, row)) continue;
    AddTo(slot, key, words, input, row);
  }
}

bool RunningAggregates::RemoveFrom(const Slot& slot, const state::StateKey& key, int64_t* words,
                                   const expr::AggregateInput& input, size_t row) {
  if (slot.distinct_space) {
    const int64_t count = CountOut(key, *slot.distinct_space, *input.value, row);
    if (count != 1) return count > 0;
  }
  return slot.in_words ? slot.in_words->Remove(words, input.value.get(), row)
                       : slot.kept->Remove(key, words[slot.word], input, row);
}

bool RunningAggregates::Remove(const state::StateKey& key, int64_t* words,
                               const std::vector<expr::AggregateInput>& inputs, size_t row) {
  bool held = true;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (inputs[i].Takes(row) && !RemoveFrom(slots_[i], key, words, inputs[i], row)) held = false;
  }
  return held;
}

absl::Status RunningAggregates::AppendResults(const state::StateKey& key, const int64_t* words,
                                              std::span<Column> results) {
  absl::Status status;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.in_words) {
      status.Update(slot.in_words->AppendResult(words, results[i]));
    } else {
      slot.kept->AppendResult(key, words[slot.word], results[i]);
    }
  }
  return status;
}

void RunningAggregates::Clear(const state::StateKey& key, int64_t* words) {
  for (const Slot& slot : slots_) {
    if (slot.distinct_space) state::SortedMap(table_, key, *slot.distinct_space).Clear();
    if (slot.kept) slot.kept->Clear(key);
  }
  std::fill_n(words, words_, 0);
}

}  // namespace weir::operators
