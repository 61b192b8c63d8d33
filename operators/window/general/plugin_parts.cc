#include "operators/window/general/plugin_parts.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/time/timestamp.h"

namespace weir::operators {
namespace {

constexpr size_t kMaxAssignedWindows = 100'000;

void ShowWindow(Span window, WeirCall& call) {
  call.window_start_ms = window.start;
  call.window_end_ms = window.end;
}

// All triggers share the window's timers, so this one also lists its own. TriggerState::row holds
// the length of that list, the list, and the plug-in's state. It is empty if both are empty.
class PluginTrigger final : public Trigger, public PluginInstance {
 public:
  PluginTrigger(const proto::PluginUse& use, bool alone) : PluginInstance(use), alone_(alone) {}

  bool sets_any_timer() const override { return true; }

  absl::Status OnBatch(const Batch& batch) override { return LoadInputs(batch); }

  absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch&, uint32_t row) override {
    const WeirRows rows = inputs().one(row);
    const WeirBytes state = Begin(context);
    return End(Ask(&WeirFunction::on_row, state, &rows));
  }

  absl::StatusOr<TriggerResult> OnTimer(const Context& context, WindowTimer timer) override {
    const WeirBytes state = Begin(context);
    if (std::erase(timers_, timer) == 0) return End(0);
    const bool by_clock = timer.domain == kProcessingTime;
    if (by_clock && context.clock == kMaxTime) call()->now_ms = timer.time;
    const int32_t domain = by_clock ? WEIR_PROCESSING_TIME : WEIR_EVENT_TIME;
    return End(Ask(&WeirFunction::on_timer, state, domain, timer.time));
  }

  // The next OnRow reports a failure of Merge or OnMerged.
  void Merge(TriggerState& state, const TriggerState& other) override {
    const WeirBytes others = Load(other);
    const WeirBytes own = Load(state);
    timers_.clear();
    Run(&WeirFunction::merge, own, others);
    Store(state);
  }

  void OnMerged(const Context& context) override {
    const WeirBytes state = Begin(context);
    timers_.clear();
    Run(&WeirFunction::on_merged, state);
    End(0).IgnoreError();
  }

 private:
  WeirBytes Load(const TriggerState& stored) {
    ByteReader in(stored.row);
    timers_.resize(in.done() ? 0 : in.ReadCount());
    for (WindowTimer& timer : timers_) {
      timer = {static_cast<TimeDomain>(in.ReadByte()), in.ReadFixed<int64_t>()};
    }
    state_ = in.rest();
    return AsPluginBytes(in.rest());
  }

  void Store(TriggerState& stored) {
    scratch_.Clear();
    if (!timers_.empty() || !state_.empty()) scratch_.AppendVarint(timers_.size());
    for (const WindowTimer& timer : timers_) {
      scratch_.AppendByte(timer.domain);
      scratch_.AppendFixed(timer.time);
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

  absl::StatusOr<TriggerResult> End(int32_t action) {
    Store(std::exchange(context_, nullptr)->state);
    WEIR_RETURN_IF_ERROR(status());
    return TriggerResult{(action & WEIR_FIRE) != 0, (action & WEIR_PURGE) != 0};
  }

  void Keep(std::string_view state) override { state_ = state; }

  void ChangeTimer(bool by_clock, int64_t time_ms, bool set) override {
    if (context_ == nullptr) return PluginHost::ChangeTimer(by_clock, time_ms, set);
    const WindowTimer timer = {by_clock ? kProcessingTime : kEventTime, time_ms};
    WindowState& window = context_->window;
    const bool was_set = std::erase(timers_, timer) > 0;
    if (set) {
      // At the end of input all timers fire, so one that sets itself again would loop forever.
      if (by_clock && context_->clock == kMaxTime) return;
      timers_.push_back(timer);
      window.SetTimer(timer);
    } else if (was_set && alone_ && (time_ms < window.span.last() || window.span == Span())) {
      // Other timers stay, since cleanup or another trigger may need them. OnTimer ignores them.
      const auto gone = std::ranges::remove(window.timers, timer);
      window.timers.erase(gone.begin(), gone.end());
    }
  }

  const bool alone_;
  const Context* context_ = nullptr;
  std::vector<WindowTimer> timers_;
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
  } else if (windows_->size() == kMaxAssignedWindows) {
    Blame(Invalid("a row is in at most {} windows", kMaxAssignedWindows));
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

absl::StatusOr<std::vector<bool>> PluginEvictor::RowsToKeep(const Batch& rows, Span window) {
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
