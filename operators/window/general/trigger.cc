#include "operators/window/general/trigger.h"

#include <algorithm>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/window/general/delta.h"
#include "operators/window/general/plugin_parts.h"

namespace weir::operators {
namespace {

// The built-in triggers never purge by themselves. That is a setting of the job.
constexpr TriggerResult kContinue;
constexpr TriggerResult kFire = {.fire = true};

WindowTimer EndOf(const Trigger::Context& context, TimeDomain domain) {
  return {domain, context.window.span.last()};
}

// Sets a timer for the window's end, or returns true if the watermark has passed it.
bool AwaitEnd(const Trigger::Context& context, TimeDomain domain) {
  if (domain == kEventTime && context.window.span.last() <= context.watermark) return true;
  context.window.SetTimer(EndOf(context, domain));
  return false;
}

// Fires at the window's end. In event time, it fires again for each late row.
class AtEnd final : public Trigger {
 public:
  explicit AtEnd(TimeDomain domain) : domain_(domain) {}

  std::optional<TimeDomain> domain() const override { return domain_; }

  absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch&, uint32_t) override {
    return TriggerResult{AwaitEnd(context, domain_)};
  }

  absl::StatusOr<TriggerResult> OnTimer(const Context& context, WindowTimer timer) override {
    return TriggerResult{timer == EndOf(context, domain_)};
  }

 private:
  const TimeDomain domain_;
};

class EveryCount final : public Trigger {
 public:
  explicit EveryCount(int64_t count) : count_(count) {}

  absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch&, uint32_t) override {
    std::optional<int64_t>& seen = context.state.number;
    seen = seen.value_or(0) + 1;
    if (*seen < count_) return kContinue;
    seen.reset();
    return kFire;
  }

  void Merge(TriggerState& state, const TriggerState& other) override {
    if (other.number) state.number = state.number.value_or(0) + *other.number;
  }

 private:
  const int64_t count_;
};

// Fires at each multiple of an interval. Its state is the time of the next firing. If the window is
// in the same time domain, it also fires at the window's end, and stops there.
class Continuous final : public Trigger {
 public:
  Continuous(TimeDomain domain, int64_t interval_ms, bool ends_with_window)
      : domain_(domain), interval_ms_(interval_ms), ends_with_window_(ends_with_window) {}

  std::optional<TimeDomain> domain() const override { return domain_; }

  absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch& batch,
                                      uint32_t row) override {
    if (ends_with_window_ && AwaitEnd(context, domain_)) return kFire;
    if (!context.state.number) {
      const int64_t now = domain_ == kProcessingTime ? context.clock : batch.times->Int(row);
      ScheduleAfter(context, now - now % interval_ms_);  // Flink rounds toward zero.
    }
    return kContinue;
  }

  absl::StatusOr<TriggerResult> OnTimer(const Context& context, WindowTimer timer) override {
    if (ends_with_window_ && timer == EndOf(context, domain_)) return kFire;
    if (timer.domain != domain_ || context.state.number != timer.time) return kContinue;
    context.state.number.reset();

    // At the end of input, fire just once if the window's end would not stop the repetition.
    const int64_t now = domain_ == kProcessingTime ? context.clock : context.watermark;
    if (now == kMaxTime && !ends_with_window_) return kFire;
    if (domain_ == kEventTime) {
      // Skip an empty window ahead to the watermark, or it might fire billions of times.
      const int64_t until = std::min(now, context.window.span.last());
      const bool skips = !context.window.has_content() && until > timer.time;
      ScheduleAfter(context, skips ? until - (until - timer.time) % interval_ms_ : timer.time);
      return kFire;
    }
    // Intervals that were missed, in an outage or at the end of input, are skipped.
    if (now == kMaxTime) return kContinue;
    ScheduleAfter(context, std::max(timer.time, now - now % interval_ms_));
    return kFire;
  }

  void Merge(TriggerState& state, const TriggerState& other) override {
    if (other.number) state.number = std::min(state.number.value_or(kMaxTime), *other.number);
  }

  void OnMerged(const Context& context) override {
    if (context.state.number) context.window.SetTimer({domain_, *context.state.number});
  }

 private:
  void ScheduleAfter(const Context& context, int64_t time) const {
    int64_t next = SaturatingAdd(time, interval_ms_);
    if (ends_with_window_) next = std::min(next, context.window.span.last());
    context.state.number = next;
    context.window.SetTimer({domain_, next});
  }

  const TimeDomain domain_;
  const int64_t interval_ms_;
  const bool ends_with_window_;
};

// Fires for a row that is far from the row that last fired, or at first from the first row.
class OnDelta final : public Trigger {
 public:
  OnDelta(Delta delta, Schema input) : delta_(std::move(delta)), input_(std::move(input)) {}

  absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch& batch,
                                      uint32_t row) override {
    const bool is_first = context.state.row.empty();
    if (!is_first) {
      std::vector<Column> old = MakeColumns(input_);
      DecodeRow(context.state.row, old);
      WEIR_ASSIGN_OR_RETURN(const ColumnPtr distance,
                            delta_.Measure(Batch::Of(std::move(old), 1), batch, row));
      if (distance->IsNull(0) || !(distance->Double(0) > delta_.threshold())) return kContinue;
    }
    ByteBuffer bytes;
    EncodeRow(batch.columns, row, bytes);
    context.state.row = bytes.view();
    return TriggerResult{!is_first};
  }

 private:
  const Delta delta_;
  const Schema input_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Trigger>> Trigger::Create(const proto::Trigger& trigger,
                                                         const proto::Window& window,
                                                         const Schema& input) {
  const auto ends_by = [&](proto::Window::Time time) {
    return window.shape() != proto::Window::GLOBAL && window.time() == time;
  };
  switch (trigger.kind()) {
    case proto::Trigger::EVENT_TIME:
      return std::make_unique<AtEnd>(kEventTime);
    case proto::Trigger::PROCESSING_TIME:
      return std::make_unique<AtEnd>(kProcessingTime);
    case proto::Trigger::COUNT:
      return std::make_unique<EveryCount>(trigger.count());
    case proto::Trigger::CONTINUOUS_EVENT_TIME:
      return std::make_unique<Continuous>(kEventTime, trigger.interval_ms(),
                                          ends_by(proto::Window::EVENT));
    case proto::Trigger::CONTINUOUS_PROCESSING_TIME:
      return std::make_unique<Continuous>(kProcessingTime, trigger.interval_ms(),
                                          ends_by(proto::Window::PROCESSING));
    case proto::Trigger::DELTA: {
      WEIR_ASSIGN_OR_RETURN(Delta delta, Delta::Compile(trigger.delta()));
      return std::make_unique<OnDelta>(std::move(delta), input);
    }
    case proto::Trigger::PLUGIN:
      return MakePluginTrigger(trigger.plugin(), /*alone=*/window.triggers_size() == 1);
    default:
      return Invalid("this release does not know the job's trigger");
  }
}

}  // namespace weir::operators
