#include "operators/window/general/window_aggregates.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/data/key.h"
#include "common/data/value_codec.h"
#include "expr/aggregates/distinct_sketch.h"
#include "expr/aggregates/value_aggregate.h"
#include "operators/plugin/aggregate.h"

namespace weir::operators {

// Lays one aggregate out in an Accumulator:
//
//   state         words                     bytes
//   fixed width   the base                  the extension
//   kBestValue    size of rank, arrival     the rank, which compares as bytes, then the value
//   kAllValues                              an arrival and a value for each row
//   kSketch                                 the sketch
//   kPluginState  size of buffered rows     the plug-in's state, then the buffered rows
//
// With DISTINCT, `set` has the values seen. kAllValues needs none, and drops repeats when read.
class WindowAggregates::Storage {
 public:
  Storage(const expr::AggregateSpecs& specs, int index, absl::Status& status)
      : function_(expr::FunctionOf(specs[index])),
        distinct_(expr::NeedsDistinctValues(specs[index])),
        has_set_(distinct_ && function_.state != Function::kAllValues),
        values_(specs[index]),
        status_(status),
        decoded_(expr::ArgumentTypeOf(specs[index])) {
    if (expr::IsFixedWidth(specs[index])) {
      fixed_.emplace(specs, index, expr::FixedWidthAggregate::Use::kWindows);
      if (const int source = fixed_->source(); source != index) {
        source_.emplace(specs, source, expr::FixedWidthAggregate::Use::kWindows);
        decoded_ = Column(expr::ArgumentTypeOf(specs[source]));
      }
    } else if (function_.state == Function::kPluginState) {
      status_.Update(plugin_.emplace(specs[index]).status());
    }
  }

  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row, int64_t arrival) {
    if (has_set_) return AddDistinct(state, Encoded(input, row));
    if (fixed_) return fixed_->Add(View(state, *fixed_), input.value.get(), row);
    if (function_.state == Function::kBestValue) {
      OfferValue(state, input, row, arrival);
    } else if (function_.state == Function::kAllValues) {
      entry_.Clear();
      entry_.AppendVarint(arrival);
      entry_.AppendSized(Encoded(input, row));
      state.bytes += entry_.view();
    } else if (function_.state == Function::kSketch) {
      expr::AddToSketch(state.bytes, HashBytes(Encoded(input, row)));
    } else if (plugin_ && state.bytes.size() <= kUnbufferedBytes) {
      SetPluginState(state, plugin_->Add(state.bytes, *input.value, row));
    } else if (plugin_) {
      BufferRow(state, Encoded(input, row));
    }
  }

  void Merge(Accumulator& state, Accumulator& other) {
    if (has_set_) {
      if (source_) return;
      if (fixed_ && other.words[0] > state.words[0]) std::swap(state, other);
      for (uint32_t id = 0; other.set && id < other.set->size(); ++id) {
        AddDistinct(state, other.set->entries().at(id));
      }
    } else if (fixed_) {
      fixed_->Merge(View(state, *fixed_), View(other, *fixed_));
    } else if (function_.state == Function::kBestValue) {
      if (!other.bytes.empty() && Beats(RankOf(other), other.words[1], state))
        state = std::move(other);
    } else if (function_.state == Function::kAllValues) {
      state.bytes += other.bytes;
    } else if (function_.state == Function::kSketch) {
      expr::MergeSketches(state.bytes, std::move(other.bytes));
    } else if (plugin_) {
      SetPluginState(other, WithBufferedRows(other));
      SetPluginState(state, plugin_->Merge(WithBufferedRows(state), other.bytes));
    }
  }

  void AppendResult(std::span<const Accumulator> states, size_t index, Timing timing,
                    Column& results) {
    const Accumulator& state = states[index];
    if (fixed_) {
      AppendFixed(state, states[fixed_->source()], results);
    } else if (function_.state == Function::kSketch) {
      results.AppendInt(expr::EstimateDistinct(state.bytes));
    } else if (plugin_) {
      plugin_->AppendResult(WithBufferedRows(state), results);
      status_.Update(plugin_->status());
    } else if (function_.state == Function::kNoState) {
      constexpr std::array kNames = {"early", "on_time", "late"};
      results.AppendString(kNames[static_cast<size_t>(timing)]);
    } else {
      if (function_.state == Function::kAllValues) {
        AppendAllValues(state, results);
      } else if (!state.bytes.empty()) {
        values_.Append(std::string_view(state.bytes).substr(RankOf(state).size()), results);
      }
      status_.Update(values_.Finish(results));
    }
  }

 private:
  using Function = expr::AggregateFunction;

  // A plug-in decodes and encodes its state in every call. Above this size, rows are buffered until
  // they are as large as the state, so that the cost per row does not grow with the state.
  static constexpr size_t kUnbufferedBytes = 256;

  std::string_view Encoded(const expr::AggregateInput& input, size_t row) {
    value_.Clear();
    EncodeValue(*input.value, row, value_);
    return value_.view();
  }

  void AddDistinct(Accumulator& state, std::string_view value) {
    if (!state.set) state.set = std::make_unique<KeyTable>();
    if (!state.set->Insert(value).is_new) return;
    fixed_ ? AddEncoded(*fixed_, state, value) : BufferRow(state, value);
  }

  // A string's bytes are aligned for 64-bit words, also in the small-string form.
  static expr::FixedState View(Accumulator& state, const expr::FixedWidthAggregate& aggregate) {
    const size_t size = aggregate.extension_words() * sizeof(int64_t);
    if (state.bytes.size() < size) state.bytes.resize(size);
    return {state.words.data(), reinterpret_cast<int64_t*>(state.bytes.data())};
  }

  void AddEncoded(const expr::FixedWidthAggregate& aggregate, Accumulator& state,
                  std::string_view value) {
    if (function_.state != Function::kCount) {
      decoded_.Truncate(0);
      DecodeRow(value, {&decoded_, 1});
    }
    aggregate.Add(View(state, aggregate), &decoded_, 0);
  }

  // Works on copies, since View pads state from an earlier release.
  void AppendFixed(const Accumulator& state, const Accumulator& source, Column& results) {
    Accumulator own{state.words, state.bytes};
    if (!source_) return status_.Update(fixed_->AppendResult(View(own, *fixed_), results));
    Accumulator sums{source.words, source.bytes};
    if (distinct_) {
      // Format 1 summed the distinct squares, which took x and -x for one value. The set has both.
      own = {};
      sums = {};
      for (uint32_t id = 0; source.set && id < source.set->size(); ++id) {
        AddEncoded(*source_, sums, source.set->entries().at(id));
      }
    }
    status_.Update(fixed_->AppendResult(View(own, *fixed_), View(sums, *source_), results));
  }

  static std::string_view RankOf(const Accumulator& state) {
    return std::string_view(state.bytes).substr(0, state.words[0]);
  }

  // Of two equal ranks, the earlier arrival wins.
  bool Beats(std::string_view rank, int64_t arrival, const Accumulator& best) const {
    if (best.bytes.empty()) return true;
    const int order = rank.compare(RankOf(best));
    return order == 0 ? arrival < best.words[1] : (order > 0) == function_.descending;
  }

  void OfferValue(Accumulator& state, const expr::AggregateInput& input, size_t row,
                  int64_t arrival) {
    const Column& rank = input.rank ? *input.rank : *input.value;
    entry_.Clear();
    if (function_.order == Function::kByArrival) {
      entry_.AppendSortable(arrival);
    } else if (rank.type() == Type::kString) {
      entry_.Append(rank.String(row));
    } else if (rank.type().layout() == Layout::kWord) {
      entry_.AppendSortable(OrderedWord(rank, row));
    } else {
      AppendSortKey(rank, row, /*descending=*/false, /*nulls_first=*/true, entry_);
    }
    if (!Beats(entry_.view(), arrival, state)) return;
    state.words = {static_cast<int64_t>(entry_.size()), arrival};
    EncodeValue(*input.value, row, entry_);
    state.bytes = entry_.view();
  }

  // In order of arrival. Equal values are grouped at the first of them, if the function needs that.
  void AppendAllValues(const Accumulator& state, Column& results) {
    std::vector<std::pair<uint64_t, std::string_view>> entries;
    for (ByteReader in(state.bytes); !in.done();) {
      const uint64_t arrival = in.ReadVarint();
      entries.emplace_back(arrival, in.ReadSized());
    }
    std::ranges::sort(entries);
    if (!distinct_ && !function_.counts_copies()) {
      for (const auto& [arrival, value] : entries) values_.Append(value, results);
      return;
    }
    KeyTable groups;
    std::vector<int64_t> copies(entries.size());
    for (const auto& [arrival, value] : entries) ++copies[groups.Insert(value).id];
    for (uint32_t id = 0; id < groups.size(); ++id) {
      values_.Append(groups.entries().at(id), results, distinct_ ? 1 : copies[id]);
    }
  }

  void BufferRow(Accumulator& state, std::string_view arguments) {
    const size_t state_bytes = state.bytes.size() - state.words[0];
    state.bytes += arguments;
    state.words[0] += std::ssize(arguments);
    if (state_bytes <= kUnbufferedBytes || std::cmp_greater(state.words[0], state_bytes)) {
      SetPluginState(state, WithBufferedRows(state));
    }
  }

  std::string_view WithBufferedRows(const Accumulator& state) {
    ByteReader in(state.bytes);
    const std::string_view own = in.Read(state.bytes.size() - state.words[0]);
    if (in.done()) return own;
    decoded_.Truncate(0);
    while (!in.done()) DecodeValue(in, decoded_);
    return plugin_->Add(own, decoded_, 0, decoded_.size());
  }

  void SetPluginState(Accumulator& state, std::string_view bytes) {
    state.bytes = bytes;
    state.words[0] = 0;
    status_.Update(plugin_->status());
  }

  const Function& function_;
  const bool distinct_;
  const bool has_set_;
  std::optional<expr::FixedWidthAggregate> fixed_;
  std::optional<expr::FixedWidthAggregate> source_;  // For the moments of a variance, its SUM(x).
  expr::ValueAggregate values_;
  std::optional<PluginAggregate> plugin_;
  absl::Status& status_;
  Column decoded_;
  ByteBuffer value_;
  ByteBuffer entry_;
};

WindowAggregates::WindowAggregates(const expr::AggregateSpecs& specs) {
  for (int i = 0; i < specs.size(); ++i) {
    storages_.push_back(std::make_unique<Storage>(specs, i, status_));
  }
}

WindowAggregates::~WindowAggregates() = default;

void WindowAggregates::Add(std::span<Accumulator> states, const expr::AggregateBatch& inputs,
                           size_t row, int64_t arrival) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].Takes(row)) storages_[i]->Add(states[i], inputs[i], row, arrival);
  }
}

void WindowAggregates::Merge(std::span<Accumulator> states, std::span<Accumulator> others) {
  for (size_t i = 0; i < storages_.size(); ++i) storages_[i]->Merge(states[i], others[i]);
}

void WindowAggregates::AppendResult(std::span<const Accumulator> states, size_t index,
                                    Timing timing, Column& results) {
  storages_[index]->AppendResult(states, index, timing, results);
}

}  // namespace weir::operators
