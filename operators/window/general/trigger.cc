#include "operators/window/general/trigger.h"

#include <algorithm>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/window/general/delta.h"
#include "operators/window/general/plugin_parts.h"

namespace weir::operators {
namespace {

// The built-in triggers only say whether to fire. It is the job that asks for purging.
class BuiltInTrigger : public Trigger {
 public:
  absl::StatusOr<Verdict> OnRow(const Context& context, const Batch& batch, uint32_t row) final {
    WEIR_ASSIGN_OR_RETURN(const bool fire, FiresOnRow(context, batch, row));
    return Verdict{fire};
  }
  absl::StatusOr<Verdict> OnAlarm(const Context& context, WindowAlarm alarm) final {
    return Verdict{FiresOnAlarm(context, alarm)};
  }

  virtual absl::StatusOr<bool> FiresOnRow(const Context& context, const Batch& batch,
                                          uint32_t row) const = 0;
  virtual bool FiresOnAlarm(const Context&, WindowAlarm) const { return false; }
};

// Fires at the window's end. By the watermark, it fires again for each row after that.
class AtEnd final : public BuiltInTrigger {
 public:
  explicit AtEnd(Domain domain) : domain_(domain) {}

  std::optional<Domain> domain() const override { return domain_; }

  absl::StatusOr<bool> FiresOnRow(const Context& context, const Batch&, uint32_t) const override {
    const int64_t last = context.window.span.last();
    if (domain_ == Domain::kWatermark && last <= context.watermark) return true;
    context.window.SetAlarm({domain_, last});
    return false;
  }

  bool FiresOnAlarm(const Context& context, WindowAlarm alarm) const override {
    return alarm == WindowAlarm{domain_, context.window.span.last()};
  }

 private:
  const Domain domain_;
};

class EveryCount final : public BuiltInTrigger {
 public:
  explicit EveryCount(int64_t count) : count_(count) {}

  absl::StatusOr<bool> FiresOnRow(const Context& context, const Batch&, uint32_t) const override {
    std::optional<int64_t>& seen = context.state.number;
    seen = seen.value_or(0) + 1;
    if (*seen < count_) return false;
    seen.reset();
    return true;
  }

  void Merge(TriggerState& state, const TriggerState& other) override {
    if (other.number) state.number = state.number.value_or(0) + *other.number;
  }

 private:
  const int64_t count_;
};

// Fires at each multiple of an interval. Its state is the time of the next firing. In a window that
// goes by the same time, it fires at the end too, and not after.
class Continuous final : public BuiltInTrigger {
 public:
  Continuous(Domain domain, int64_t interval_ms, bool ends_with_window)
      : domain_(domain),
        interval_ms_(interval_ms),
        ends_with_window_(ends_with_window),
        at_end_(domain) {}

  std::optional<Domain> domain() const override { return domain_; }

  absl::StatusOr<bool> FiresOnRow(const Context& context, const Batch& batch,
                                  uint32_t row) const override {
    if (ends_with_window_) {
      WEIR_ASSIGN_OR_RETURN(const bool is_past, at_end_.FiresOnRow(context, batch, row));
      if (is_past) return true;
    }
    if (!context.state.number) {
      const int64_t now = domain_ == Domain::kClock ? context.clock : batch.times->Int(row);
      ScheduleAfter(context, now - now % interval_ms_);  // Flink rounds toward zero.
    }
    return false;
  }

  bool FiresOnAlarm(const Context& context, WindowAlarm alarm) const override {
    if (ends_with_window_ && at_end_.FiresOnAlarm(context, alarm)) return true;
    if (alarm.domain != domain_ || context.state.number != alarm.time) return false;
    context.state.number.reset();

    // The end of input passes all time. A window that ends by another time, or never, fires once.
    const int64_t now = domain_ == Domain::kClock ? context.clock : context.watermark;
    if (now == kMaxTime && !ends_with_window_) return true;
    if (domain_ == Domain::kWatermark) {
      // An empty window would fire in vain, perhaps billions of times, until the watermark is met.
      const int64_t until = std::min(now, context.window.span.last());
      const bool in_vain = !context.window.has_content() && until > alarm.time;
      ScheduleAfter(context, in_vain ? until - (until - alarm.time) % interval_ms_ : alarm.time);
      return true;
    }
    // The clock does not make up for intervals that an outage, or the end of input, passed over.
    if (now == kMaxTime) return false;
    ScheduleAfter(context, std::max(alarm.time, now - now % interval_ms_));
    return true;
  }

  void Merge(TriggerState& state, const TriggerState& other) override {
    if (other.number) state.number = std::min(state.number.value_or(kMaxTime), *other.number);
  }

  void OnMerged(const Context& context) override {
    if (context.state.number) context.window.SetAlarm({domain_, *context.state.number});
  }

 private:
  void ScheduleAfter(const Context& context, int64_t time) const {
    int64_t next = SaturatingAdd(time, interval_ms_);
    if (ends_with_window_) next = std::min(next, context.window.span.last());
    context.state.number = next;
    context.window.SetAlarm({domain_, next});
  }

  const Domain domain_;
  const int64_t interval_ms_;
  const bool ends_with_window_;
  const AtEnd at_end_;
};

// Fires for a row that is far from the one that last fired it, or else from the window's first.
class OnDelta final : public BuiltInTrigger {
 public:
  OnDelta(Delta delta, Schema input) : delta_(std::move(delta)), input_(std::move(input)) {}

  absl::StatusOr<bool> FiresOnRow(const Context& context, const Batch& batch,
                                  uint32_t row) const override {
    const bool is_first = context.state.row.empty();
    if (!is_first) {
      std::vector<Column> old = MakeColumns(input_);
      DecodeRow(context.state.row, old);
      WEIR_ASSIGN_OR_RETURN(const ColumnPtr distance,
                            delta_.Measure(Batch::Of(std::move(old), 1), batch, row));
      if (distance->IsNull(0) || !(distance->Double(0) > delta_.threshold())) return false;
    }
    ByteBuffer bytes;
    EncodeRow(batch.columns, row, bytes);
    context.state.row = bytes.view();
    return !is_first;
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
      return std::make_unique<AtEnd>(Domain::kWatermark);
    case proto::Trigger::PROCESSING_TIME:
      return std::make_unique<AtEnd>(Domain::kClock);
    case proto::Trigger::COUNT:
      return std::make_unique<EveryCount>(trigger.count());
    case proto::Trigger::CONTINUOUS_EVENT_TIME:
      return std::make_unique<Continuous>(Domain::kWatermark, trigger.interval_ms(),
                                          ends_by(proto::Window::EVENT));
    case proto::Trigger::CONTINUOUS_PROCESSING_TIME:
      return std::make_unique<Continuous>(Domain::kClock, trigger.interval_ms(),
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
