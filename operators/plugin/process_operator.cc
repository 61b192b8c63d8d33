#include "operators/plugin/process_operator.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "common/data/value_codec.h"
#include "common/graph/topology.h"
#include "common/time/timestamp.h"
#include "operators/core/row_operator.h"
#include "operators/plugin/expiring_map.h"
#include "operators/plugin/instance.h"

namespace weir::operators {
namespace {

// RowOperator's timers cannot be deleted and may fire twice. So each key stores the function's
// timers in a map, and only the earliest of each domain is "armed", that is, set in RowOperator. A
// state with a TTL has one more armed timer, which removes expired entries.
class ProcessOperator final : public RowOperator, private PluginInstance {
 public:
  ProcessOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.drains_timers = true}),
        PluginInstance(node.process().function()),
        spec_(node.process()),
        input_(context().input_schema()),
        key_columns_(InputOf(node).key_columns().begin(), InputOf(node).key_columns().end()),
        side_rows_(FromProto(spec_.side_schema())) {
    const proto::PluginFunction& function = spec_.function().function();
    int side_outputs = 0;
    for (const auto& output : function.outputs()) {
      side_columns_.push_back(output.name().empty() ? kMainOutput : side_outputs++);
    }
    // States are numbered in name order, so that a new build may declare them in any order.
    for (const auto& state : function.states()) {
      const auto rank = std::ranges::count_if(
          function.states(), [&](const auto& other) { return other.name() < state.name(); });
      states_.push_back({static_cast<uint8_t>(kFirstState + rank), state.ttl_ms()});
    }
  }

 private:
  // Record spaces. The space of the timers, or of a state, is also its timer's `purpose`.
  enum Space : uint8_t { kTimers = 1, kArmed, kFirstState };

  static constexpr int kMainOutput = -1;

  struct State {
    uint8_t space;
    int64_t ttl_ms;
  };

  absl::Status Open() override { return status(); }
  absl::Status OnBatch(const Batch& batch) override { return LoadInputs(batch); }

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    SetContext(key, batch.times ? batch.times->Int(row) : kMinTime);
    const WeirRows rows = inputs().one(row);
    Ask(&WeirFunction::on_row, WeirBytes{}, &rows);
    table().Fail(status());
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    // At the end of input, processing-time timers that are not due are dropped.
    const bool due = timer.domain == kEventTime || timer.time <= now_ms();
    if (!Disarm(key, timer)) return;
    if (timer.purpose != kTimers) return due ? Sweep(key, timer.purpose) : void();
    const std::optional<int64_t> set_at = TakeTimer(key, timer);
    if (!set_at || !due) return;
    const int64_t watermark = WatermarkOf(key.group);
    const int64_t not_late = watermark == kMaxTime ? kMinTime : watermark + 1;
    SetContext(key, timer.domain == kEventTime ? timer.time : std::max(*set_at, not_late));
    const int32_t domain = timer.domain == kEventTime ? WEIR_EVENT_TIME : WEIR_PROCESSING_TIME;
    if (timer.domain == kProcessingTime) firing_ms_ = timer.time;
    Ask(&WeirFunction::on_timer, WeirBytes{}, domain, timer.time);
    firing_ms_.reset();
    table().Fail(status());
  }

  void ForwardWatermark(int64_t watermark) override {
    results().AddWatermark(watermark);
    side_rows_.AddWatermark(watermark);
  }

  void OnBatchEnd() override {
    RowOperator::Emit(results().Take());
    FlushSideOutput();
  }

  void FlushSideOutput() {
    if (!failed()) table().Fail(context().output->EmitSideOutput(side_rows_.Take()));
  }

  void SetContext(const StateKey& key, int64_t event_time) {
    key_ = key;
    event_time_ = std::clamp(event_time, kEarliestTimestamp, kLatestTimestamp);
    call()->watermark_ms = WatermarkOf(key.group);
    call()->now_ms = now_ms();
  }

  std::string_view NameOf(Timer timer) {
    timer_name_.Clear();
    timer_name_.AppendByte(timer.domain);
    timer_name_.AppendSortable(timer.time);
    return timer_name_.view();
  }

  // The key of a timer in the map of armed timers.
  static std::array<uint8_t, 2> ArmedName(Timer timer) { return {timer.domain, timer.purpose}; }

  // Arms `timer`, unless an earlier one of its domain and purpose is armed.
  void Arm(const StateKey& key, Timer timer) {
    const auto name = ArmedName(timer);
    SortedMap armed(table(), key, kArmed);
    if (const auto entry = armed.Find(BytesOfNumbers(name))) {
      if (entry.Read<int64_t>() <= timer.time) return;
    }
    armed.Put(BytesOfNumbers(name), BytesOfNumbers(timer.time));
    SetTimer(key, timer);
  }

  // Returns false if an earlier timer has replaced this one.
  bool Disarm(const StateKey& key, Timer timer) {
    const auto name = ArmedName(timer);
    SortedMap armed(table(), key, kArmed);
    SortedMap::Cursor entry = armed.Find(BytesOfNumbers(name));
    if (!entry || entry.Read<int64_t>() != timer.time) return false;
    entry.Erase();
    return true;
  }

  // Removes the timer and arms the next. Returns the event time at which it was set, or nothing if
  // it has been deleted.
  std::optional<int64_t> TakeTimer(const StateKey& key, Timer timer) {
    SortedMap timers(table(), key, kTimers);
    const std::string_view name = NameOf(timer);
    SortedMap::Cursor entry = timers.From(name);
    std::optional<int64_t> set_at;
    if (entry && entry.key() == name) {
      set_at = entry.Read<int64_t>();
      entry.Erase();
    }
    if (entry && entry.key().front() == name.front()) {
      Arm(key, {timer.domain, SortableNumber::At(entry.key().substr(1)), kTimers});
    }
    return set_at;
  }

  void ChangeTimer(bool by_clock, int64_t time_ms, bool set) override {
    if (!by_clock && !spec_.has_event_time()) {
      return Blame(Invalid("it uses an event-time timer, and its rows have no event time"));
    }
    // The clock is frozen while timers fire, so one that sets itself again would loop forever.
    if (set && by_clock && firing_ms_ >= time_ms) time_ms = now_ms() + 1;
    const Timer timer = {by_clock ? kProcessingTime : kEventTime, time_ms, kTimers};
    SortedMap timers(table(), key_, kTimers);
    if (!set) return timers.Erase(NameOf(timer));
    if (timers.Find(NameOf(timer))) return;
    timers.Put(NameOf(timer), BytesOfNumbers(event_time_));
    Arm(key_, timer);
  }

  void Emit(size_t output, const WeirValue* values) override {
    if (output >= side_columns_.size()) return PluginHost::Emit(output, values);
    const int side = side_columns_[output];
    ResultRows& rows = side == kMainOutput ? results() : side_rows_;
    std::span<Column> columns = rows.columns();
    if (side != kMainOutput) {
      for (int other = 0; other < std::ssize(columns); ++other) {
        if (other != side) columns[other].AppendNull();
      }
      columns = columns[side].mutable_fields();
    }
    DecodeRow(key_.bytes, columns.first(key_columns_.size()));
    Append(values, columns.subspan(key_columns_.size()));
    if (!status().ok()) return;
    if (spec_.has_event_time()) rows.AppendTime(event_time_);
    rows.EndRow();
    if (rows.full()) side == kMainOutput ? RowOperator::Emit(rows.Take()) : FlushSideOutput();
    Fail(table().status());
  }

  const WeirValue* Key() override { return InputsOfKey(key_.bytes, input_, key_columns_); }

  // Runs `work` on a state of the current key. Returns its result, or false on failure.
  template <typename Work>
  bool WithState(size_t index, const Work& work) {
    if (index >= states_.size()) {
      Misuse(kUsedState);
      return false;
    }
    ExpiringMap map(table(), key_, states_[index].space, states_[index].ttl_ms, now_ms());
    const bool outcome = work(map);
    Fail(table().status());
    return outcome && status().ok();
  }

  std::optional<StateEntry> FoundIf(bool found) const {
    return found ? std::optional(StateEntry{found_.key, found_.value}) : std::nullopt;
  }

  std::optional<StateEntry> GetState(size_t state, std::string_view key) override {
    return FoundIf(WithState(state, [&](ExpiringMap& map) { return map.Get(key, found_); }));
  }

  std::optional<StateEntry> NextState(size_t state,
                                      std::optional<std::string_view> after) override {
    return FoundIf(WithState(state, [&](ExpiringMap& map) { return map.Next(after, found_); }));
  }

  void PutState(size_t index, std::optional<std::string_view> key,
                std::string_view value) override {
    const bool expires = WithState(index, [&](ExpiringMap& map) {
      map.Put(key, value);
      return states_[index].ttl_ms > 0;
    });
    if (expires) {
      Arm(key_,
          {kProcessingTime, SaturatingAdd(now_ms(), states_[index].ttl_ms), states_[index].space});
    }
  }

  void EraseState(size_t state, std::optional<std::string_view> key) override {
    WithState(state, [&](ExpiringMap& map) {
      map.Erase(key);
      return true;
    });
  }

  void Sweep(const StateKey& key, uint8_t space) {
    const int64_t ttl_ms = std::ranges::find(states_, space, &State::space)->ttl_ms;
    // A sweep reads the whole state. At this spacing, each entry is read at most three times.
    if (const auto first_ms = ExpiringMap(table(), key, space, ttl_ms, now_ms()).Sweep()) {
      Arm(key, {kProcessingTime, std::max(*first_ms, SaturatingAdd(now_ms(), ttl_ms / 2)), space});
    }
  }

  const proto::Process& spec_;
  const Schema input_;
  const std::vector<int> key_columns_;
  std::vector<int> side_columns_;  // For each of the function's outputs.
  std::vector<State> states_;
  ResultRows side_rows_;

  // For the current row or timer.
  StateKey key_;
  int64_t event_time_ = kMinTime;
  std::optional<int64_t> firing_ms_;  // Set while a processing-time timer fires.
  ExpiringMap::Entry found_;
  ByteBuffer timer_name_;
};

}  // namespace

OpenedOperator OpenProcessOperator(const OperatorContext& context) {
  return RowOperator::Create<ProcessOperator>(context);
}

}  // namespace weir::operators
