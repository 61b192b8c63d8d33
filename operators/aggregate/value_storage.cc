#include "operators/aggregate/value_storage.h"

#include <string>

#include "common/data/sort_key.h"
#include "operators/plugin/aggregate.h"

namespace weir::operators {
namespace {

// For functions that order by a value: a map from its sort key to a count and the value. If MIN_BY
// or MAX_BY retracts, rows of equal rank can differ, so each gets its own entry: the sort key is
// followed by an arrival number, taken from the counter.
class ValuesByRank final : public ValueStorage {
 public:
  using ValueStorage::ValueStorage;

  void Add(const StateKey& key, int64_t& arrivals, const expr::AggregateInput& input,
           size_t row) override {
    SortedMap values(table_, key, space_);
    const std::string_view rank = RankOf(input, row);
    if (retracts_ && input.rank) {
      rank_.AppendSortable(arrivals++);
      values.Put(rank_.view(), RowOf(input, row));
      return ValueIndex(table_, key, space_ + 1).Add(rank_.view(), value_.view());
    }
    if (keeps_one()) {
      if (const auto best = values.First(); best && best.key() <= rank) return;
      values.Clear();
    } else if (auto entry = values.Find(rank)) {
      return entry.Write(entry.Read<int64_t>() + 1);
    }
    values.Put(rank, EntryOf(input, row));
  }

  bool Retract(const StateKey& key, int64_t&, const expr::AggregateInput& input,
               size_t row) override {
    SortedMap values(table_, key, space_);
    if (input.rank) {
      if (!ValueIndex(table_, key, space_ + 1).Take(values, RowOf(input, row), rank_)) return false;
      values.Erase(rank_.view());
      return true;
    }
    return values.Decrement(RankOf(input, row)) > 0;
  }

  void AppendResult(const StateKey& key, int64_t, Column& results) override {
    SortedMap values(table_, key, space_);
    for (auto entry = values.First(); entry; entry.Next()) {
      result_.Append(entry.value().substr(sizeof(int64_t)), results, entry.Read<int64_t>());
      if (function_.state == Function::kBestValue) break;
    }
    table_.Fail(result_.Finish(results));
  }

 private:
  std::string_view RankOf(const expr::AggregateInput& input, size_t row) {
    rank_.Clear();
    AppendSortKey(input.rank ? *input.rank : *input.value, row, function_.descending, true, rank_);
    return rank_.view();
  }

  std::string_view EntryOf(const expr::AggregateInput& input, size_t row) {
    value_.Clear();
    value_.AppendFixed(int64_t{1});
    EncodeValue(*input.value, row, value_);
    return value_.view();
  }

  // The entry followed by the rank, which together identify the row to retract.
  std::string_view RowOf(const expr::AggregateInput& input, size_t row) {
    EntryOf(input, row);
    AppendSortKey(*input.rank, row, function_.descending, true, value_);
    return value_.view();
  }

  ByteBuffer rank_;
};

// For functions that order by arrival: a list of the values, whose length is the counter. Among
// equal values, the earliest is retracted.
class ValuesByArrival final : public ValueStorage {
 public:
  using ValueStorage::ValueStorage;

  void Add(const StateKey& key, int64_t& count, const expr::AggregateInput& input,
           size_t row) override {
    if (keeps_one() && !function_.descending && count > 0) return;
    SortedMap values(table_, key, space_);
    if (keeps_one()) values.Clear();
    const SortableNumber arrival(values.Append({}, Encoded(*input.value, row)));
    if (retracts_) ValueIndex(table_, key, space_ + 1).Add(arrival.view(), value_.view());
    ++count;
  }

  bool Retract(const StateKey& key, int64_t& count, const expr::AggregateInput& input,
               size_t row) override {
    SortedMap values(table_, key, space_);
    if (!ValueIndex(table_, key, space_ + 1).Take(values, Encoded(*input.value, row), arrival_))
      return false;
    values.Erase(arrival_.view());
    --count;
    return true;
  }

  void AppendResult(const StateKey& key, int64_t, Column& results) override {
    SortedMap values(table_, key, space_);
    for (auto entry = function_.descending ? values.Last() : values.First(); entry; entry.Next()) {
      result_.Append(entry.value(), results);
      if (function_.state == Function::kBestValue) break;
    }
    table_.Fail(result_.Finish(results));
  }

 private:
  ByteBuffer arrival_;
};

// For LAG, which ignores the frame: a map from row number to value, for the latest rows. The
// counter numbers the rows. Until there are enough, the default value is stored under a negative
// number.
class LastRows final : public ValueStorage {
 public:
  LastRows(const proto::Aggregate& spec, StateTable& table, uint16_t space)
      : ValueStorage(spec, table, space),
        rows_back_(spec.arguments_size() > 1 ? spec.arguments(1).literal().integer() : 1) {}

  void Add(const StateKey& key, int64_t& count, const expr::AggregateInput& input,
           size_t row) override {
    SortedMap values(table_, key, space_);
    const int64_t wanted = count - rows_back_;
    values.Erase(SortableNumber(wanted - 1).view());
    values.Put(SortableNumber(count++).view(), Encoded(*input.value, row));
    if (wanted >= 0 || !input.fallback) return;
    values.Put(SortableNumber(wanted).view(), Encoded(*input.fallback, row));
  }

  bool Retract(const StateKey&, int64_t&, const expr::AggregateInput&, size_t) override {
    return true;
  }

  void AppendResult(const StateKey& key, int64_t count, Column& results) override {
    SortedMap values(table_, key, space_);
    const auto entry = values.Find(SortableNumber(count - 1 - rows_back_).view());
    if (entry) result_.Append(entry.value(), results);
    table_.Fail(result_.Finish(results));
  }

 private:
  const int64_t rows_back_;
};

// The plug-in's state is the only entry of a map.
class PluginState final : public ValueStorage {
 public:
  PluginState(const proto::Aggregate& spec, StateTable& table, uint16_t space)
      : ValueStorage(spec, table, space), plugin_(spec) {
    table_.Fail(plugin_.status());
  }

  void Add(const StateKey& key, int64_t&, const expr::AggregateInput& input, size_t row) override {
    Store(key, plugin_.Add(Load(key), *input.value, row));
  }

  bool Retract(const StateKey& key, int64_t&, const expr::AggregateInput& input,
               size_t row) override {
    Store(key, plugin_.Retract(Load(key), *input.value, row));
    return true;
  }

  void AppendResult(const StateKey& key, int64_t, Column& results) override {
    plugin_.AppendResult(Load(key), results);
    table_.Fail(plugin_.status());
  }

 private:
  std::string_view Load(const StateKey& key) {
    SortedMap map(table_, key, space_);
    const SortedMap::Cursor entry = map.First();
    return state_ = entry ? entry.value() : "";
  }

  void Store(const StateKey& key, std::string_view state) {
    table_.Fail(plugin_.status());
    SortedMap(table_, key, space_).Put({}, state);
  }

  PluginAggregate plugin_;
  std::string state_;
};

}  // namespace

std::unique_ptr<ValueStorage> ValueStorage::Create(const proto::Aggregate& spec, StateTable& table,
                                                   uint16_t space, bool retracts) {
  const Function& function = expr::FunctionOf(spec);
  if (function.state == Function::kPluginState)
    return std::make_unique<PluginState>(spec, table, space);
  if (function.state == Function::kLastRows) return std::make_unique<LastRows>(spec, table, space);
  if (function.order == Function::kByArrival)
    return std::make_unique<ValuesByArrival>(spec, table, space, retracts);
  return std::make_unique<ValuesByRank>(spec, table, space, retracts);
}

void ValueStorage::Clear(const StateKey& key) {
  for (uint16_t i = 0; i < kSpaces; ++i) SortedMap(table_, key, space_ + i).Clear();
}

}  // namespace weir::operators
