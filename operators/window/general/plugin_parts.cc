#include "operators/window/general/plugin_parts.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/time/timestamp.h"

namespace weir::operators {
namespace {

constexpr size_t kMostAssignedWindows = 100'000;

void ShowWindow(Span window, WeirCall& call) {
  call.window_start_ms = window.start;
  call.window_end_ms = window.end;
}

// The window's alarms are shared with other triggers, so this one lists its own. Its TriggerState's
// `row` is the size of that list, the list, and the plug-in's state; or nothing if both are empty.
class PluginTrigger final : public Trigger, public PluginInstance {
 public:
  PluginTrigger(const proto::PluginUse& use, bool alone) : PluginInstance(use), alone_(alone) {}

  bool sets_any_alarm() const override { return true; }

  absl::Status OnBatch(const Batch& batch) override { return LoadInputs(batch); }

  absl::StatusOr<Verdict> OnRow(const Context& context, const Batch&, uint32_t row) override {
    const WeirRows rows = inputs().one(row);
    const WeirBytes state = Begin(context);
    return End(Ask(&WeirFunction::on_row, state, &rows));
  }

  absl::StatusOr<Verdict> OnAlarm(const Context& context, WindowAlarm alarm) override {
    const WeirBytes state = Begin(context);
    if (std::erase(alarms_, alarm) == 0) return End(0);
    const bool by_clock = alarm.domain == Domain::kClock;
    if (by_clock && context.clock == kMaxTime) call()->now_ms = alarm.time;
    const int32_t domain = by_clock ? WEIR_PROCESSING_TIME : WEIR_EVENT_TIME;
    return End(Ask(&WeirFunction::on_timer, state, domain, alarm.time));
  }

  // A failure in these two shows in the OnRow that follows.
  void Merge(TriggerState& state, const TriggerState& other) override {
    const WeirBytes others = Load(other);
    const WeirBytes own = Load(state);
    alarms_.clear();
    Run(&WeirFunction::merge, own, others);
    Store(state);
  }

  void OnMerged(const Context& context) override {
    const WeirBytes state = Begin(context);
    alarms_.clear();
    Run(&WeirFunction::on_merged, state);
    End(0).IgnoreError();
  }

 private:
  WeirBytes Load(const TriggerState& stored) {
    ByteReader in(stored.row);
    alarms_.resize(in.done() ? 0 : in.ReadCount());
    for (WindowAlarm& alarm : alarms_) {
      alarm = {static_cast<Domain>(in.ReadByte()), in.ReadFixed<int64_t>()};
    }
    state_ = in.rest();
    return AsPluginBytes(in.rest());
  }

  void Store(TriggerState& stored) {
    scratch_.Clear();
    if (!alarms_.empty() || !state_.empty()) scratch_.AppendVarint(alarms_.size());
    for (const WindowAlarm& alarm : alarms_) {
      scratch_.AppendByte(static_cast<uint8_t>(alarm.domain));
      scratch_.AppendFixed(alarm.time);
    }
    scratch_.Append(state_);
    stored.row = scratch_.view();
  }

  WeirBytes Begin(const Context& context) {
    context_ = &context;
    ShowWindow(context.window.span, *call());
    call()->watermark_ms = context.watermark;
    if (context.clock != kMaxTime) call()->now_ms = context.clock;
    return Load(context.state);
  }

  absl::StatusOr<Verdict> End(int32_t action) {
    Store(std::exchange(context_, nullptr)->state);
    WEIR_RETURN_IF_ERROR(status());
    return Verdict{(action & WEIR_FIRE) != 0, (action & WEIR_PURGE) != 0};
  }

  void Keep(std::string_view state) override { state_ = state; }

  void ChangeTimer(bool by_clock, int64_t time_ms, bool set) override {
    if (context_ == nullptr) return PluginHost::ChangeTimer(by_clock, time_ms, set);
    const WindowAlarm alarm = {by_clock ? Domain::kClock : Domain::kWatermark, time_ms};
    WindowState& window = context_->window;
    const bool was_set = std::erase(alarms_, alarm) > 0;
    if (set) {
      // The end of input passes all of the clock's time, so a timer that repeats would never end.
      if (by_clock && context_->clock == kMaxTime) return;
      alarms_.push_back(alarm);
      window.SetAlarm(alarm);
    } else if (was_set && alone_ && (time_ms < window.span.last() || window.span == Span())) {
      // Any other alarm may be needed to close the window or by another trigger, and rings in vain.
      const auto gone = std::ranges::remove(window.alarms, alarm);
      window.alarms.erase(gone.begin(), gone.end());
    }
  }

  const bool alone_;
  const Context* context_ = nullptr;
  std::vector<WindowAlarm> alarms_;
  std::string state_;
  ByteBuffer scratch_;
};

}  // namespace

absl::Status PluginAssigner::Assign(int64_t time, uint32_t row, std::vector<Span>& windows) {
  windows.clear();
  windows_ = &windows;
  const WeirRows rows = inputs().one(row);
  WEIR_RETURN_IF_ERROR(Run(&WeirFunction::assign, &rows, time));
  std::ranges::sort(windows);
  windows.erase(std::ranges::unique(windows).begin(), windows.end());
  return absl::OkStatus();
}

void PluginAssigner::AddWindow(int64_t start_ms, int64_t end_ms) {
  if (start_ms >= end_ms || start_ms < kEarliestTimestamp || end_ms > kLatestTimestamp + 1) {
    Blame(Invalid(
        "it gave a window from {} to {}; one ends after it starts, in the years 0000 to 9999",
        FormatTimestamp(start_ms), FormatTimestamp(end_ms)));
  } else if (windows_->size() == kMostAssignedWindows) {
    Blame(Invalid("a row is in at most {} windows", kMostAssignedWindows));
  } else {
    windows_->push_back({start_ms, end_ms});
  }
}

absl::StatusOr<std::unique_ptr<Trigger>> MakePluginTrigger(const proto::PluginUse& use,
                                                           bool alone) {
  auto trigger = std::make_unique<PluginTrigger>(use, alone);
  WEIR_RETURN_IF_ERROR(trigger->status());
  return trigger;
}

absl::StatusOr<std::vector<bool>> PluginEvictor::Judge(const Batch& rows, Span window) {
  WEIR_RETURN_IF_ERROR(LoadInputs(rows));
  ShowWindow(window, *call());
  std::vector<uint8_t> evicted(rows.rows);
  const WeirRows all = inputs().all();
  WEIR_RETURN_IF_ERROR(Run(&WeirFunction::evict, &all, evicted.data()));
  std::vector<bool> stays(evicted.begin(), evicted.end());
  stays.flip();
  return stays;
}

PluginWindowFunction::PluginWindowFunction(const proto::Window& spec, Schema input)
    : PluginInstance(spec.function()),
      input_(std::move(input)),
      key_columns_(spec.key_columns().begin(), spec.key_columns().end()) {}

absl::StatusOr<size_t> PluginWindowFunction::Apply(const Batch& rows, std::string_view key,
                                                   Span window, std::span<Column> results) {
  WEIR_RETURN_IF_ERROR(LoadInputs(rows));
  ShowWindow(window, *call());
  key_ = key;
  results_ = results;
  emitted_ = 0;
  const WeirRows all = inputs().all();
  WEIR_RETURN_IF_ERROR(Run(&WeirFunction::evaluate, &all));
  return emitted_;
}

void PluginWindowFunction::Emit(size_t output, const WeirValue* values) {
  if (output != 0) return PluginHost::Emit(output, values);
  Append(values, results_);
  ++emitted_;
}

}  // namespace weir::operators
