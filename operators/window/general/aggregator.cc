#include "operators/window/general/aggregator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "common/data/key.h"
#include "common/data/value_codec.h"
#include "operators/plugin/aggregate.h"

namespace weir::operators {
namespace {

std::string_view Encoded(const Column& column, size_t row, ByteBuffer& scratch) {
  scratch.Clear();
  EncodeValue(column, row, scratch);
  return scratch.view();
}

void AppendEncoded(std::string_view bytes, Column& column) { DecodeRow(bytes, {&column, 1}); }

// A WordAggregate, whose extension is in `bytes`. With DISTINCT, `set` has the values.
class InWords final : public Aggregator {
 public:
  InWords(const expr::AggregateSpecs& specs, int index)
      : aggregate_(specs, index, expr::WordAggregate::Use::kWindows),
        source_(specs, aggregate_.source(), expr::WordAggregate::Use::kWindows),
        source_distance_(index - aggregate_.source()),
        distinct_(specs[index].distinct() && specs[index].function() != proto::Aggregate::MIN &&
                  specs[index].function() != proto::Aggregate::MAX),
        counts_(specs[index].function() == proto::Aggregate::COUNT),
        value_(distinct_ ? FromProto(specs[aggregate_.source()].arguments(0).type()) : Type()) {}

  const absl::Status* status() const override { return counts_ ? nullptr : &status_; }

  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row, int64_t) override {
    if (distinct_) return AddDistinct(state, Encoded(*input.value, row, scratch_));
    aggregate_.Add(WordsOf(state, aggregate_), input.value.get(), row);
  }

  void Merge(Accumulator& state, Accumulator other) override {
    if (!distinct_) return aggregate_.Merge(WordsOf(state, aggregate_), WordsOf(other, aggregate_));
    if (source_distance_ > 0) return;
    if (other.words[0] > state.words[0]) std::swap(state, other);
    for (uint32_t id = 0; other.set && id < other.set->size(); ++id) {
      AddDistinct(state, other.set->entries().at(id));
    }
  }

  void AppendResult(const Accumulator& state, Timing, Column& results) override {
    Accumulator own{state.words, state.bytes};
    if (source_distance_ == 0) {
      return status_.Update(aggregate_.AppendResult(WordsOf(own, aggregate_), results));
    }
    const Accumulator& stored = *(&state - source_distance_);
    Accumulator source;
    if (distinct_) {
      // Format 1 summed the distinct squares, which took x and -x for one value. The set has both.
      own = {};
      for (uint32_t id = 0; stored.set && id < stored.set->size(); ++id) {
        AddEncoded(source_, source, stored.set->entries().at(id));
      }
    } else {
      source = {stored.words, stored.bytes};
    }
    status_.Update(
        aggregate_.AppendResult(WordsOf(own, aggregate_), WordsOf(source, source_), results));
  }

 private:
  // A string's bytes are aligned for words, also where they lie within it.
  static expr::Words WordsOf(Accumulator& state, const expr::WordAggregate& aggregate) {
    const size_t size = aggregate.extension_words() * sizeof(int64_t);
    if (state.bytes.size() < size) state.bytes.resize(size);
    return {state.words.data(), reinterpret_cast<int64_t*>(state.bytes.data())};
  }

  void AddDistinct(Accumulator& state, std::string_view value) {
    if (!state.set) state.set = std::make_unique<KeyTable>();
    if (state.set->Insert(value).is_new) AddEncoded(aggregate_, state, value);
  }

  void AddEncoded(const expr::WordAggregate& aggregate, Accumulator& state,
                  std::string_view value) {
    if (!counts_) {
      value_.Truncate(0);
      AppendEncoded(value, value_);
    }
    aggregate.Add(WordsOf(state, aggregate), &value_, 0);
  }

  const expr::WordAggregate aggregate_;
  const expr::WordAggregate source_;
  const int source_distance_;  // How many accumulators before its own that of `source_` lies.
  const bool distinct_;
  const bool counts_;
  Column value_;
  ByteBuffer scratch_;
  absl::Status status_;
};

// The value of the row that ranks least or greatest, and of equals the first to arrive. The rank is
// the row's arrival, the value itself, or a second argument. `bytes` holds the rank, in a form that
// compares as bytes, and then the value.
class Chosen final : public Aggregator {
 public:
  enum class By { kArrival, kArgument };

  Chosen(By by, bool greatest) : by_(by), greatest_(greatest) {}

  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row,
           int64_t arrival) override {
    scratch_.Clear();
    if (by_ == By::kArrival) {
      scratch_.AppendSortable(arrival);
    } else {
      AppendRank(input.rank ? *input.rank : *input.value, row);
    }
    if (!Beats(scratch_.view(), arrival, state)) return;
    state.words = {static_cast<int64_t>(scratch_.size()), arrival};
    EncodeValue(*input.value, row, scratch_);
    state.bytes = scratch_.view();
  }

  void Merge(Accumulator& state, Accumulator other) override {
    if (!other.bytes.empty() && Beats(RankOf(other), other.words[1], state)) {
      state = std::move(other);
    }
  }

  void AppendResult(const Accumulator& state, Timing, Column& results) override {
    if (state.bytes.empty()) return results.AppendNull();
    AppendEncoded(std::string_view(state.bytes).substr(RankOf(state).size()), results);
  }

 private:
  static std::string_view RankOf(const Accumulator& state) {
    return std::string_view(state.bytes).substr(0, state.words[0]);
  }

  void AppendRank(const Column& column, size_t row) {
    if (column.type() == Type::kString) return scratch_.Append(column.String(row));
    if (column.type().layout() != Layout::kWord) {
      return AppendSortKey(column, row, /*descending=*/false, /*nulls_first=*/true, scratch_);
    }
    scratch_.AppendSortable(OrderedWord(column, row));
  }

  bool Beats(std::string_view rank, int64_t arrival, const Accumulator& holder) const {
    if (holder.bytes.empty()) return true;
    const int order = rank.compare(RankOf(holder));
    return order == 0 ? arrival < holder.words[1] : (order > 0) == greatest_;
  }

  const By by_;
  const bool greatest_;
  ByteBuffer scratch_;
};

// ARRAY_AGG, LISTAGG and COLLECT. `bytes` holds an arrival and a value for each row.
class Gathered final : public Aggregator {
 public:
  explicit Gathered(const proto::Aggregate& spec)
      : function_(spec.function()),
        distinct_(spec.distinct()),
        separator_(expr::SeparatorOf(spec)) {}

  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row,
           int64_t arrival) override {
    item_.Clear();
    item_.AppendVarint(arrival);
    item_.AppendSized(Encoded(*input.value, row, scratch_));
    state.bytes += item_.view();
  }

  void Merge(Accumulator& state, Accumulator other) override { state.bytes += other.bytes; }

  void AppendResult(const Accumulator& state, Timing, Column& results) override {
    const std::vector<std::string_view> values = ValuesOf(state);
    if (function_ == proto::Aggregate::COLLECT) return AppendCounts(values, results);
    if (values.empty()) return results.AppendNull();
    if (function_ == proto::Aggregate::ARRAY_AGG) {
      for (const std::string_view value : values) AppendEncoded(value, results.mutable_elements());
      return results.EndList();
    }
    scratch_.Clear();
    for (const std::string_view value : values) {
      scratch_.Append(separator_);
      scratch_.Append(expr::TextOfEncoded(value));
    }
    results.AppendString(scratch_.view().substr(separator_.size()));
  }

 private:
  std::vector<std::string_view> ValuesOf(const Accumulator& state) const {
    std::vector<std::pair<uint64_t, std::string_view>> items;
    for (ByteReader in(state.bytes); !in.done();) {
      const uint64_t arrival = in.ReadVarint();
      items.emplace_back(arrival, in.ReadSized());
    }
    std::ranges::sort(items);
    KeyTable seen;
    std::vector<std::string_view> values;
    for (const auto& [arrival, value] : items) {
      if (!distinct_ || seen.Insert(value).is_new) values.push_back(value);
    }
    return values;
  }

  static void AppendCounts(const std::vector<std::string_view>& values, Column& results) {
    const std::span<Column> fields = results.mutable_elements().mutable_fields();
    KeyTable seen;
    std::vector<int64_t> counts;
    for (const std::string_view value : values) {
      const auto [id, is_new] = seen.Insert(value);
      if (is_new) AppendEncoded(value, fields[0]);
      counts.resize(seen.size());
      ++counts[id];
    }
    for (const int64_t count : counts) fields[1].AppendInt(count);
    results.EndList();
  }

  const proto::Aggregate::Function function_;
  const bool distinct_;
  const std::string separator_;
  ByteBuffer scratch_;
  ByteBuffer item_;
};

// Keeps the least hashes, sorted, in `bytes`: how close together they lie tells how many there
// were. The count is exact up to kKept, and beyond that has a standard error of 1.6%.
class ApproximateCount final : public Aggregator {
 public:
  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row, int64_t) override {
    AddHash(state.bytes, HashBytes(Encoded(*input.value, row, scratch_)));
  }

  void Merge(Accumulator& state, Accumulator other) override {
    if (other.bytes.size() > state.bytes.size()) std::swap(state, other);
    for (size_t i = 0; i < CountOf(other.bytes); ++i) AddHash(state.bytes, HashAt(other.bytes, i));
  }

  void AppendResult(const Accumulator& state, Timing, Column& results) override {
    const size_t count = CountOf(state.bytes);
    if (count < kKept) return results.AppendInt(static_cast<int64_t>(count));
    const double share = static_cast<double>(HashAt(state.bytes, kKept - 1)) * 0x1p-64;
    results.AppendInt(std::max<int64_t>(kKept, std::llround((kKept - 1) / share)));
  }

 private:
  static constexpr size_t kKept = 4096;

  static size_t CountOf(std::string_view hashes) { return hashes.size() / sizeof(uint64_t); }
  static uint64_t HashAt(std::string_view hashes, size_t index) {
    return ByteReader(hashes.substr(index * sizeof(uint64_t))).ReadFixed<uint64_t>();
  }

  static void AddHash(std::string& hashes, uint64_t hash) {
    const size_t count = CountOf(hashes);
    if (count == kKept && hash >= HashAt(hashes, kKept - 1)) return;
    size_t low = 0;
    for (size_t high = count; low < high;) {
      const size_t middle = (low + high) / 2;
      if (HashAt(hashes, middle) < hash) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low < count && HashAt(hashes, low) == hash) return;
    if (count == kKept) hashes.resize(hashes.size() - sizeof hash);
    hashes.insert(low * sizeof hash, reinterpret_cast<const char*>(&hash), sizeof hash);
  }

  ByteBuffer scratch_;
};

class Firing final : public Aggregator {
 public:
  void Add(Accumulator&, const expr::AggregateInput&, size_t, int64_t) override {}
  void Merge(Accumulator&, Accumulator) override {}
  void AppendResult(const Accumulator&, Timing timing, Column& results) override {
    constexpr std::array kNames = {"early", "on_time", "late"};
    results.AppendString(kNames[static_cast<size_t>(timing)]);
  }
};

}  // namespace

std::unique_ptr<Aggregator> Aggregator::Create(const expr::AggregateSpecs& specs, int index) {
  using Spec = proto::Aggregate;
  const Spec& aggregate = specs[index];
  const Spec::Function function = aggregate.function();
  switch (function) {
    case Spec::MIN:
    case Spec::MAX:
      if (expr::WordAggregate::Computes(aggregate)) return std::make_unique<InWords>(specs, index);
      return std::make_unique<Chosen>(Chosen::By::kArgument, function == Spec::MAX);
    case Spec::MIN_BY:
    case Spec::MAX_BY:
      return std::make_unique<Chosen>(Chosen::By::kArgument, function == Spec::MAX_BY);
    case Spec::FIRST_VALUE:
    case Spec::LAST_VALUE:
      return std::make_unique<Chosen>(Chosen::By::kArrival, function == Spec::LAST_VALUE);
    case Spec::ARRAY_AGG:
    case Spec::LISTAGG:
    case Spec::COLLECT:
      return std::make_unique<Gathered>(aggregate);
    case Spec::APPROX_COUNT_DISTINCT:
      return std::make_unique<ApproximateCount>();
    case Spec::PLUGIN:
      return MakePluginAggregator(aggregate);
    case Spec::FIRING:
      return std::make_unique<Firing>();
    default:
      return std::make_unique<InWords>(specs, index);
  }
}

}  // namespace weir::operators
