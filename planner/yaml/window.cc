#include "planner/yaml/window.h"

#include <cstdlib>
#include <limits>

#include "common/base/text.h"
#include "common/time/duration.h"
#include "planner/yaml/plugins.h"

namespace weir::planner {
namespace {

using proto::Trigger;
using proto::Window;

constexpr int64_t kMostRows = std::numeric_limits<int32_t>::max();
constexpr int kMostTriggers = 16;

class WindowReader {
 public:
  WindowReader(const Setting& setting, const Scope& input, const RowTime& time)
      : setting_(setting), input_(input), time_(time) {}

  WindowSpec Read() && {
    if (std::optional<proto::PluginUse> assigner =
            ReadPluginUse(setting_, proto::PluginFunction::ASSIGNER,
                          {"tumbling", "sliding", "session", "count", "global", "cumulative"},
                          {"time", "allowed_lateness", "trigger", "evictor"}, input_)) {
      window_.set_shape(Window::PLUGIN);
      *window_.mutable_assigner() = *std::move(assigner);
    } else {
      ReadShape();
    }
    if (!global()) ReadTime();
    CheckTime(setting_, window_.assigner());

    if (const Setting trigger = setting_["trigger"]) ReadTrigger(trigger, false);
    if (window_.triggers().empty()) {
      window_.add_triggers()->set_kind(processing() ? Trigger::PROCESSING_TIME
                                                    : Trigger::EVENT_TIME);
    }
    if (const Setting evictor = setting_["evictor"]) ReadEvictor(evictor);
    return {std::move(window_), ingestion_};
  }

 private:
  bool global() const { return window_.shape() == Window::GLOBAL; }
  bool processing() const { return window_.time() == Window::PROCESSING; }
  bool rows_have_time() const { return time_.present() || ingestion_; }
  void Forbid(Words keys) const { setting_.Forbid(keys, "is not a key of " + owner_); }

  void CheckTime(const Setting& setting, const proto::PluginUse& use) const {
    if (!ingestion_) CheckPluginTime(setting, use, time_);
  }

  void ReadShape() {
    setting_.AllowOnly({{"type", "size", "slide", "step", "offset", "gap", "gap_ms", "time",
                         "allowed_lateness", "timezone", "trigger", "evictor"}});
    const Setting type = setting_.Require("type", "a window", "tumbling");
    owner_ = fmt::format("a {} window", Lowercase(type.Text()));
    if (type.Is("count")) {
      ReadCount();
    } else if (type.Is("global")) {
      ReadGlobal();
    } else if (type.Is("session")) {
      ReadSession();
    } else {
      ReadAligned(type);
    }
  }

  // Tumbling, sliding and cumulative windows.
  void ReadAligned(const Setting& type) {
    Forbid({"gap", "gap_ms"});
    if (!type.Is("sliding")) Forbid({"slide"});
    if (!type.Is("cumulative")) Forbid({"step"});
    const int64_t size = setting_.Require("size", owner_, "5m").PositiveDuration();
    int64_t slide = size;
    if (type.Is("sliding")) slide = setting_.Require("slide", owner_, "1m").PositiveDuration();
    if (type.Is("cumulative")) {
      window_.set_shape(Window::CUMULATIVE);
      slide = setting_.Require("step", owner_, "1m").PositiveDuration();
      if (size % slide != 0) {
        setting_["step"].Refuse("the size, {}, must be a multiple of the step, {}",
                                FormatDuration(size), FormatDuration(slide));
      }
    }
    const int64_t offset = setting_["offset"].SignedDuration();
    if (const int64_t period = type.Is("sliding") ? slide : size; std::abs(offset) >= period) {
      setting_["offset"].Refuse("the offset, {}, must be smaller than the {}, {}",
                                FormatDuration(offset), type.Is("sliding") ? "slide" : "size",
                                FormatDuration(period));
    }
    window_.set_size_ms(size);
    window_.set_slide_ms(slide);
    window_.set_offset_ms(offset);
    window_.set_timezone(setting_["timezone"].TimeZone());
  }

  void ReadSession() {
    Forbid({"size", "slide", "step", "offset"});
    window_.set_shape(Window::SESSION);
    proto::Expression& gap = *window_.mutable_gap_ms();
    if (const Setting dynamic = setting_["gap_ms"]) {
      setting_.Forbid({"gap"}, "does not go with `gap_ms`; give one of them");
      gap = BindAs(Type::kBigint, "`gap_ms`", ExpressionOf(dynamic), input_);
      if (gap.has_literal() && gap.literal().integer() <= 0) {
        dynamic.Refuse("`gap_ms` must be more than zero");
      }
    } else {
      gap = WordLiteral(Type::kBigint, setting_.Require("gap", owner_, "30m").PositiveDuration());
    }
    if (const Setting zone = setting_["timezone"]; !zone.TimeZone().empty()) {
      zone.Notice("`timezone` changes nothing here: sessions do not follow the calendar");
    }
  }

  void BecomeGlobal() {
    window_.set_shape(Window::GLOBAL);
    Forbid({"step", "offset", "gap", "gap_ms"});
    setting_.Forbid({"time", "timezone", "allowed_lateness"},
                    "means nothing for " + owner_ + ", which does not end at any time");
  }

  void ReadGlobal() {
    BecomeGlobal();
    Forbid({"size", "slide"});
    setting_.Require("trigger", "a global window never ends, so it", "{type: count, count: 100}");
  }

  void ReadCount() {
    BecomeGlobal();
    const int64_t size = setting_.Require("size", owner_, "100").Integer(1, kMostRows);
    const Setting slide = setting_["slide"];
    Trigger& trigger = *window_.add_triggers();
    trigger.set_kind(Trigger::COUNT);
    trigger.set_count(slide.Integer(1, kMostRows, size));
    trigger.set_purge(!slide);
    if (!slide) return;
    setting_.Forbid({"evictor"},
                    "does not go with a sliding count window, which evicts all but "
                    "its last `size` rows; use a global window");
    window_.mutable_evictor()->set_keep_rows(size);
  }

  void ReadTime() {
    const Setting time = setting_["time"];
    time.Choice({"event", "processing", "ingestion"});
    if (time.Is("processing")) {
      window_.set_time(Window::PROCESSING);
      setting_.Forbid({"allowed_lateness"}, "needs event time: by the clock, no row is ever late");
      return;
    }
    if (time.Is("ingestion") && time_.from_column) {
      time.Refuse(
          "these rows have event time, and a source has only one kind of time; give the "
          "source `time: ingestion`, or this window `time: processing`");
    }
    ingestion_ = time.Is("ingestion") && !time_.lost;
    if (!rows_have_time()) {
      time.Refuse(
          "this window needs rows with event time, but {}; or give the window `time: "
          "processing`",
          time_.why_absent);
    }
    window_.set_allowed_lateness_ms(setting_["allowed_lateness"].Duration());
  }

  void ReadTrigger(const Setting& setting, bool purge) {
    if (!setting.is_map()) setting.Refuse("write a trigger as in {{type: count, count: 100}}");
    if (window_.triggers_size() == kMostTriggers) {
      setting["type"].Refuse("a window has at most {} triggers", kMostTriggers);
    }
    // In the order of Trigger::Kind.
    const Words built_in = {"event_time",
                            "processing_time",
                            "count",
                            "continuous_event_time",
                            "continuous_processing_time",
                            "delta",
                            "any"};
    if (const auto use =
            ReadPluginUse(setting, proto::PluginFunction::TRIGGER, built_in, {"purge"}, input_)) {
      return AddPluginTrigger(setting, *use, purge || setting["purge"].Flag());
    }
    setting.AllowOnly({{"type", "count", "interval", "threshold", "delta", "of", "purge"}});
    const Setting type = setting.Require("type", "a trigger", "count");
    const int kind = type.Choice({built_in.begin(), built_in.end()});
    const std::string owner = fmt::format("the {} trigger", type.Text());
    const std::string foreign = "is not a key of " + owner;
    const bool continuous =
        kind == Trigger::CONTINUOUS_EVENT_TIME || kind == Trigger::CONTINUOUS_PROCESSING_TIME;
    if (!type.Is("count")) setting.Forbid({"count"}, foreign);
    if (!type.Is("delta")) setting.Forbid({"threshold", "delta"}, foreign);
    if (!type.Is("any")) setting.Forbid({"of"}, foreign);
    if (!continuous) setting.Forbid({"interval"}, foreign);
    purge |= setting["purge"].Flag();

    if (type.Is("any")) {
      const Setting of =
          setting.Require("of", owner, "[{type: count, count: 9}, {type: event_time}]");
      for (const Setting& each : of.Items()) {
        if (setting.diagnostics().ok()) ReadTrigger(each, purge);
      }
      return;
    }
    CheckTrigger(type, static_cast<Trigger::Kind>(kind));
    Trigger& trigger = *window_.add_triggers();
    trigger.set_kind(static_cast<Trigger::Kind>(kind));
    trigger.set_purge(purge);
    if (type.Is("count"))
      trigger.set_count(setting.Require("count", owner, "100").Integer(1, kMostRows));
    if (continuous)
      trigger.set_interval_ms(setting.Require("interval", owner, "10s").PositiveDuration());
    if (type.Is("delta")) *trigger.mutable_delta() = ReadDelta(setting, owner);
  }

  void AddPluginTrigger(const Setting& setting, const proto::PluginUse& use, bool purge) {
    CheckTime(setting, use);
    if (window_.shape() == Window::SESSION && !use.function().merges()) {
      setting["type"].Refuse("{} does not go with sessions: it has no OnMerged, for when two merge",
                             Quoted(use.function().name()));
    }
    Trigger& trigger = *window_.add_triggers();
    trigger.set_kind(Trigger::PLUGIN);
    trigger.set_purge(purge);
    *trigger.mutable_plugin() = use;
  }

  void CheckTrigger(const Setting& type, Trigger::Kind kind) const {
    const bool by_watermark = kind == Trigger::EVENT_TIME || kind == Trigger::CONTINUOUS_EVENT_TIME;
    if (global() && (kind == Trigger::EVENT_TIME || kind == Trigger::PROCESSING_TIME)) {
      type.Refuse(
          "the {0} trigger fires at a window's end, and {1} has none in time; use "
          "continuous_{0}",
          type.Text(), owner_);
    } else if (by_watermark && processing()) {
      type.Refuse("the {} trigger waits for the watermark, and this window is in processing time",
                  type.Text());
    } else if (by_watermark && !rows_have_time()) {
      type.Refuse("the {} trigger needs rows with event time, but {}", type.Text(),
                  time_.why_absent);
    } else if (kind == Trigger::DELTA && window_.shape() == Window::SESSION) {
      type.Refuse(
          "a delta trigger does not go with sessions: when two merge, there is no one row "
          "to measure from");
    } else if (kind == Trigger::COUNT && setting_["type"].Is("count")) {
      type.Refuse(
          "a count window has a count trigger already; set its `size` and `slide`, or use "
          "a global window");
    }
  }

  void ReadEvictor(const Setting& setting) {
    if (!setting.is_map()) setting.Refuse("write an evictor as in {{type: count, keep: 100}}");
    proto::Evictor& evictor = *window_.mutable_evictor();
    evictor.set_after(setting["when"].Choice({"before", "after"}) == 1);
    if (const auto use = ReadPluginUse(setting, proto::PluginFunction::EVICTOR,
                                       {"count", "time", "delta"}, {"when"}, input_)) {
      CheckTime(setting, *use);
      *evictor.mutable_plugin() = *use;
      return;
    }
    setting.AllowOnly({{"type", "keep", "threshold", "delta", "when"}});
    const Setting type = setting.Require("type", "an evictor", "count");
    const std::string owner = fmt::format("the {} evictor", type.Text());
    if (type.Is("delta")) {
      setting.Forbid({"keep"}, "is not a key of " + owner);
      *evictor.mutable_delta() = ReadDelta(setting, owner);
      return;
    }
    setting.Forbid({"threshold", "delta"}, "is not a key of " + owner);
    const Setting keep = setting.Require("keep", owner, type.Is("time") ? "10s" : "100");
    if (type.Is("time")) {
      if (!rows_have_time())
        type.Refuse("{} needs rows with event time, but {}", owner, time_.why_absent);
      evictor.set_keep_ms(keep.Duration());
    } else {
      evictor.set_keep_rows(keep.Integer(0, kMostRows));
    }
    if (!evictor.after() && evictor.keep_ms() == 0 && evictor.keep_rows() == 0) {
      keep.Refuse("`keep` is zero, so no row would be left to aggregate; add `when: after`");
    }
  }

  proto::Delta ReadDelta(const Setting& setting, std::string_view owner) const {
    Scope scope = ScopeOf({}, *input_.context);
    scope.AddColumns(input_.schema(), "old");
    scope.AddColumns(input_.schema(), "new");
    proto::Delta delta;
    delta.set_threshold(setting.Require("threshold", owner, "10").Number());
    const Syntax syntax =
        ExpressionOf(setting.Require("delta", owner, "abs(new.price - old.price)"));
    *delta.mutable_expression() = BindAs(Type::kDouble, "`delta`", syntax, scope);
    return delta;
  }

  const Setting& setting_;
  const Scope& input_;
  const RowTime& time_;
  std::string owner_;  // "a sliding window".
  Window window_;
  bool ingestion_ = false;
};

}  // namespace

WindowSpec ReadWindow(const Setting& window, const Scope& input, const RowTime& time) {
  if (!window.is_map()) window.Refuse("write a window as in {{type: tumbling, size: 1m}}");
  return WindowReader(window, input, time).Read();
}

void CheckOverlap(const Setting& setting, const Window& window) {
  if (window.slide_ms() == 0) return;
  const int64_t overlap = (window.size_ms() + window.slide_ms() - 1) / window.slide_ms();
  const int64_t most = window.sliced() ? 1'000'000 : 100'000;
  if (overlap <= most) return;
  const Setting slide = setting[window.shape() == Window::CUMULATIVE ? "step" : "slide"];
  slide.Refuse("a row would be in {}, and the limit here is {}; use a longer `{}`",
               Counted(overlap, "window"), Counted(most, "window"), slide.key());
}

}  // namespace weir::planner
