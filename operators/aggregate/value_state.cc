#include "operators/aggregate/value_state.h"

#include <string>

#include "common/data/sort_key.h"
#include "common/data/value_codec.h"
#include "operators/plugin/aggregate.h"
#include "state/sorted_map.h"
#include "state/value_index.h"

namespace weir::operators {
namespace {

using Spec = proto::Aggregate;

void AppendDecoded(std::string_view value, Column& column) { DecodeRow(value, {&column, 1}); }

// MIN, MAX, MIN_BY, MAX_BY and COLLECT. A map from a rank, the best first, to a count and a value.
// Where MIN_BY or MAX_BY retracts, rows of one rank may differ, so each has an entry of its own.
// Its rank is then followed by its number of arrival, which the word counts.
class ValuesByRank final : public KeptValues {
 public:
  ValuesByRank(const Spec& spec, state::StateTable& table, uint16_t space, bool retracts)
      : KeptValues(table, space),
        descending_(spec.function() == Spec::MAX || spec.function() == Spec::MAX_BY),
        collects_(spec.function() == Spec::COLLECT),
        keeps_all_(retracts || collects_) {}

  void Add(const state::StateKey& key, int64_t& arrivals, const expr::AggregateInput& input,
           size_t row) override {
    state::SortedMap values(table_, key, space_);
    const std::string_view rank = RankOf(input, row);
    if (keeps_all_ && input.rank) {
      rank_.AppendSortable(arrivals++);
      values.Put(rank_.view(), RowOf(input, row));
      return state::ValueIndex(table_, key, space_ + 1).Add(rank_.view(), value_.view());
    }
    if (!keeps_all_) {
      if (const auto best = values.First(); best && best.key() <= rank) return;
      values.Clear();
    } else if (auto entry = values.Find(rank)) {
      return entry.Write(entry.Read<int64_t>() + 1);
    }
    values.Put(rank, EntryOf(input, row));
  }

  bool Remove(const state::StateKey& key, int64_t&, const expr::AggregateInput& input,
              size_t row) override {
    state::SortedMap values(table_, key, space_);
    if (input.rank) {
      if (!state::ValueIndex(table_, key, space_ + 1).Take(values, RowOf(input, row), rank_))
        return false;
      values.Erase(rank_.view());
      return true;
    }
    return values.CountOut(RankOf(input, row)) > 0;
  }

  void AppendResult(const state::StateKey& key, int64_t, Column& results) override {
    state::SortedMap values(table_, key, space_);
    auto entry = values.First();
    if (!collects_) {
      if (!entry) return results.AppendNull();
      return AppendDecoded(entry.value().substr(sizeof(int64_t)), results);
    }
    const std::span<Column> fields = results.mutable_elements().mutable_fields();
    for (; entry; entry.Next()) {
      AppendDecoded(entry.value().substr(sizeof(int64_t)), fields[0]);
      fields[1].AppendInt(entry.Read<int64_t>());
    }
    results.EndList();
  }

 private:
  std::string_view RankOf(const expr::AggregateInput& input, size_t row) {
    rank_.Clear();
    AppendSortKey(input.rank ? *input.rank : *input.value, row, descending_, true, rank_);
    return rank_.view();
  }

  std::string_view EntryOf(const expr::AggregateInput& input, size_t row) {
    value_.Clear();
    value_.AppendFixed(int64_t{1});
    EncodeValue(*input.value, row, value_);
    return value_.view();
  }

  // An entry, and then the rank that goes with its value.
  std::string_view RowOf(const expr::AggregateInput& input, size_t row) {
    EntryOf(input, row);
    AppendSortKey(*input.rank, row, descending_, true, value_);
    return value_.view();
  }

  const bool descending_;
  const bool collects_;
  const bool keeps_all_;
  ByteBuffer rank_;
  ByteBuffer value_;
};

// FIRST_VALUE, LAST_VALUE, SINGLE_VALUE, ARRAY_AGG and LISTAGG. A list of the values in order of
// arrival, which the word counts. Of equal values, a retraction takes the earliest.
class ValuesByArrival final : public KeptValues {
 public:
  ValuesByArrival(const Spec& spec, state::StateTable& table, uint16_t space, bool retracts)
      : KeptValues(table, space),
        function_(spec.function()),
        retracts_(retracts),
        separator_(expr::SeparatorOf(spec)) {}

  void Add(const state::StateKey& key, int64_t& count, const expr::AggregateInput& input,
           size_t row) override {
    if (!retracts_ && function_ == Spec::FIRST_VALUE && count > 0) return;
    state::SortedMap values(table_, key, space_);
    if (!retracts_ && function_ == Spec::LAST_VALUE) values.Clear();
    const state::SortableNumber arrival(values.Append({}, Encoded(input, row)));
    if (retracts_) state::ValueIndex(table_, key, space_ + 1).Add(arrival.view(), value_.view());
    ++count;
  }

  bool Remove(const state::StateKey& key, int64_t& count, const expr::AggregateInput& input,
              size_t row) override {
    state::SortedMap values(table_, key, space_);
    if (!state::ValueIndex(table_, key, space_ + 1).Take(values, Encoded(input, row), arrival_))
      return false;
    values.Erase(arrival_.view());
    --count;
    return true;
  }

  void AppendResult(const state::StateKey& key, int64_t count, Column& results) override {
    state::SortedMap values(table_, key, space_);
    auto entry = function_ == Spec::LAST_VALUE ? values.Last() : values.First();
    if (!entry) return results.AppendNull();
    if (function_ == Spec::ARRAY_AGG) {
      for (; entry; entry.Next()) AppendDecoded(entry.value(), results.mutable_elements());
      results.EndList();
    } else if (function_ == Spec::LISTAGG) {
      value_.Clear();
      for (; entry; entry.Next()) {
        value_.Append(separator_);
        value_.Append(expr::TextOfEncoded(entry.value()));
      }
      results.AppendString(value_.view().substr(separator_.size()));
    } else {
      AppendDecoded(entry.value(), results);
    }
    if (function_ == Spec::SINGLE_VALUE && count > 1) {
      table_.Fail(Invalid("a subquery that stands for one value gave more than one row"));
    }
  }

 private:
  std::string_view Encoded(const expr::AggregateInput& input, size_t row) {
    value_.Clear();
    EncodeValue(*input.value, row, value_);
    return value_.view();
  }

  const Spec::Function function_;
  const bool retracts_;
  const std::string separator_;
  ByteBuffer value_;
  ByteBuffer arrival_;
};

// LAG, whatever the frame. A map from the numbers of the latest rows, which the word counts, to
// their values. Until there are enough rows, what stands in has a number below zero.
class LaggingValues final : public KeptValues {
 public:
  LaggingValues(const Spec& spec, state::StateTable& table, uint16_t space)
      : KeptValues(table, space),
        rows_back_(spec.arguments_size() > 1 ? spec.arguments(1).literal().integer() : 1) {}

  void Add(const state::StateKey& key, int64_t& count, const expr::AggregateInput& input,
           size_t row) override {
    state::SortedMap values(table_, key, space_);
    const int64_t wanted = count - rows_back_;
    values.Erase(state::SortableNumber(wanted - 1).view());
    Keep(values, count++, *input.value, row);
    if (wanted < 0 && input.fallback) Keep(values, wanted, *input.fallback, row);
  }

  bool Remove(const state::StateKey&, int64_t&, const expr::AggregateInput&, size_t) override {
    return true;
  }

  void AppendResult(const state::StateKey& key, int64_t count, Column& results) override {
    state::SortedMap values(table_, key, space_);
    const auto entry = values.Find(state::SortableNumber(count - 1 - rows_back_).view());
    if (!entry) return results.AppendNull();
    AppendDecoded(entry.value(), results);
  }

 private:
  void Keep(state::SortedMap& values, int64_t number, const Column& column, size_t row) {
    value_.Clear();
    EncodeValue(column, row, value_);
    values.Put(state::SortableNumber(number).view(), value_.view());
  }

  const int64_t rows_back_;
  ByteBuffer value_;
};

}  // namespace

std::unique_ptr<KeptValues> KeptValues::Create(const Spec& spec, state::StateTable& table,
                                               uint16_t first_space, bool retracts) {
  switch (spec.function()) {
    case Spec::MIN:
    case Spec::MAX:
    case Spec::MIN_BY:
    case Spec::MAX_BY:
    case Spec::COLLECT:
      return std::make_unique<ValuesByRank>(spec, table, first_space, retracts);
    case Spec::PLUGIN:
      return MakePluginKeptValues(spec, table, first_space);
    case Spec::LAG:
      return std::make_unique<LaggingValues>(spec, table, first_space);
    default:
      return std::make_unique<ValuesByArrival>(spec, table, first_space, retracts);
  }
}

void KeptValues::Clear(const state::StateKey& key) {
  for (uint16_t i = 0; i < kSpaces; ++i) state::SortedMap(table_, key, space_ + i).Clear();
}

}  // namespace weir::operators
