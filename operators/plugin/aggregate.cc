#include "operators/plugin/aggregate.h"

#include <string>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/plugin/instance.h"
#include "state/sorted_map.h"

namespace weir::operators {
namespace {

// Each of its calls takes a state, and returns the next one, which is valid until the next call.
class PluginAggregate final : public PluginInstance {
 public:
  explicit PluginAggregate(const proto::Aggregate& spec) : PluginInstance(spec.plugin()) {}

  // `arguments` is a column of ROWs.
  std::string_view Add(std::string_view state, const Column& arguments, size_t first,
                       size_t count) {
    return Change(&WeirFunction::add, state, RowsOf(arguments, first, count));
  }
  std::string_view Retract(std::string_view state, const Column& arguments, size_t row) {
    return Change(&WeirFunction::retract, state, RowsOf(arguments, row, 1));
  }
  std::string_view Merge(std::string_view state, std::string_view other) {
    return Change(&WeirFunction::merge, state, AsPluginBytes(other));
  }

  // Appends a value even if it fails.
  void AppendResult(std::string_view state, Column& results) {
    const size_t before = results.size();
    results_ = &results;
    Run(&WeirFunction::finish, AsPluginBytes(state));
    if (std::exchange(results_, nullptr) != nullptr) Blame(Invalid("it gave no result"));
    if (status().ok()) return;
    results.Truncate(before);
    results.AppendNull();
  }

 private:
  const WeirRows* RowsOf(const Column& arguments, size_t first, size_t count) {
    const std::span<const Column> fields = arguments.fields();
    arguments_.Reset(count, fields.size());
    for (size_t i = 0; i < fields.size(); ++i) arguments_.Fill(i, fields[i], first);
    rows_ = arguments_.all();
    return &rows_;
  }

  template <typename Entry, typename Argument>
  std::string_view Change(Entry entry, std::string_view state, Argument argument) {
    kept_ = false;
    Run(entry, AsPluginBytes(state), argument);
    if (!kept_) next_ = state;
    std::swap(next_, state_);
    return state_;
  }

  void Keep(std::string_view state) override {
    next_ = state;
    kept_ = true;
  }

  void Emit(size_t output, const WeirValue* values) override {
    if (results_ == nullptr || output != 0) return PluginHost::Emit(output, values);
    Append(values, {std::exchange(results_, nullptr), 1});
  }

  PluginRows arguments_;
  WeirRows rows_ = {};
  std::string state_;
  std::string next_;  // Apart from `state_`, which the plug-in may still be reading.
  bool kept_ = false;
  Column* results_ = nullptr;
};

// `bytes` holds the plug-in's state, and then the arguments of rows that it has yet to see, whose
// size is the first word. The plug-in decodes and encodes its state for each call, so rows wait
// until they are as large as that: a state that grows, such as a list, then costs no more for each
// row than a small one.
class PluginAggregator final : public Aggregator {
 public:
  explicit PluginAggregator(const proto::Aggregate& spec)
      : aggregate_(spec),
        distinct_(spec.distinct()),
        waiting_(FromProto(spec.arguments(0).type())) {}

  const absl::Status* status() const override { return &aggregate_.status(); }

  void Add(Accumulator& state, const expr::AggregateInput& input, size_t row, int64_t) override {
    if (!distinct_ && state.bytes.size() <= kSmallBytes) {
      state.bytes = aggregate_.Add(state.bytes, *input.value, row, 1);
      return;
    }
    scratch_.Clear();
    EncodeValue(*input.value, row, scratch_);
    AddEncoded(state, scratch_.view());
  }

  void Merge(Accumulator& state, Accumulator other) override {
    for (uint32_t id = 0; other.set && id < other.set->size(); ++id) {
      AddEncoded(state, other.set->entries().at(id));
    }
    if (distinct_) return;
    CatchUp(other);
    state.bytes = aggregate_.Merge(CaughtUp(state), other.bytes);
    state.words[0] = 0;
  }

  void AppendResult(const Accumulator& state, Timing, Column& results) override {
    aggregate_.AppendResult(CaughtUp(state), results);
  }

 private:
  // No row waits behind a state of up to this size.
  static constexpr size_t kSmallBytes = 256;

  void AddEncoded(Accumulator& state, std::string_view arguments) {
    if (distinct_) {
      if (!state.set) state.set = std::make_unique<KeyTable>();
      if (!state.set->Insert(arguments).is_new) return;
    }
    const size_t own_bytes = state.bytes.size() - state.words[0];
    state.bytes += arguments;
    state.words[0] += std::ssize(arguments);
    if (own_bytes <= kSmallBytes || std::cmp_greater(state.words[0], own_bytes)) CatchUp(state);
  }

  void CatchUp(Accumulator& state) {
    if (state.words[0] == 0) return;
    state.bytes = CaughtUp(state);
    state.words[0] = 0;
  }

  std::string_view CaughtUp(const Accumulator& state) {
    ByteReader in(state.bytes);
    const std::string_view own = in.Read(state.bytes.size() - state.words[0]);
    if (in.done()) return own;
    waiting_.Truncate(0);
    while (!in.done()) DecodeValue(in, waiting_);
    return aggregate_.Add(own, waiting_, 0, waiting_.size());
  }

  PluginAggregate aggregate_;
  const bool distinct_;
  Column waiting_;
  ByteBuffer scratch_;
};

// The state is the one entry of a map.
class PluginKeptValues final : public KeptValues {
 public:
  PluginKeptValues(const proto::Aggregate& spec, state::StateTable& table, uint16_t space)
      : KeptValues(table, space), aggregate_(spec) {
    table_.Fail(aggregate_.status());
  }

  void Add(const state::StateKey& key, int64_t&, const expr::AggregateInput& input,
           size_t row) override {
    Store(key, aggregate_.Add(Load(key), *input.value, row, 1));
  }

  bool Remove(const state::StateKey& key, int64_t&, const expr::AggregateInput& input,
              size_t row) override {
    Store(key, aggregate_.Retract(Load(key), *input.value, row));
    return true;
  }

  void AppendResult(const state::StateKey& key, int64_t, Column& results) override {
    aggregate_.AppendResult(Load(key), results);
    table_.Fail(aggregate_.status());
  }

 private:
  std::string_view Load(const state::StateKey& key) {
    state::SortedMap map(table_, key, space_);
    const state::SortedMap::Cursor entry = map.First();
    return state_ = entry ? entry.value() : "";
  }

  void Store(const state::StateKey& key, std::string_view state) {
    table_.Fail(aggregate_.status());
    state::SortedMap(table_, key, space_).Put({}, state);
  }

  PluginAggregate aggregate_;
  std::string state_;
};

}  // namespace

std::unique_ptr<Aggregator> MakePluginAggregator(const proto::Aggregate& spec) {
  return std::make_unique<PluginAggregator>(spec);
}

std::unique_ptr<KeptValues> MakePluginKeptValues(const proto::Aggregate& spec,
                                                 state::StateTable& table, uint16_t first_space) {
  return std::make_unique<PluginKeptValues>(spec, table, first_space);
}

}  // namespace weir::operators
