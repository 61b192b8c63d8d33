#include "operators/window/general/general_operator.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "common/base/text.h"
#include "common/time/calendar.h"
#include "operators/window/general/assigner.h"
#include "operators/window/general/plugin_parts.h"
#include "operators/window/general/session_migration.h"
#include "operators/window/general/trigger.h"
#include "operators/window/general/window_function.h"
#include "operators/window/window_operator.h"
#include "state/state_cache.h"

namespace weir::operators {
namespace {

constexpr int64_t kLongestGapMs = 10'000 * 366 * kDayMs;

// Windows with fixed bounds are stored separately, with the bounds appended to the state key.
bool HasFixedBounds(const proto::Window& spec) {
  return spec.shape() != proto::Window::SESSION && spec.shape() != proto::Window::GLOBAL;
}

class GeneralOperator final : public WindowOperator {
 public:
  GeneralOperator(Stored stored, WindowFunction function)
      : WindowOperator(std::move(stored)),
        function_(std::move(function)),
        is_global_(spec().shape() == proto::Window::GLOBAL),
        has_fixed_bounds_(HasFixedBounds(spec())),
        domain_(spec().time() == proto::Window::EVENT ? kEventTime : kProcessingTime),
        sets_(store()),
        timers_{TimerQueue(StateTag::kEventTimer, store(), changes_),
                TimerQueue(StateTag::kClockTimer, store(), changes_)} {}

  // See ZoneOfStoredSessions for `stored_in`.
  absl::Status Open(const std::optional<absl::TimeZone>& stored_in) {
    WEIR_RETURN_IF_ERROR(Start());
    if (spec().has_assigner()) {
      WEIR_RETURN_IF_ERROR(assigner_.emplace(spec().assigner()).status());
    } else if (has_fixed_bounds_) {
      WEIR_ASSIGN_OR_RETURN(grid_, GridAssigner::Create(spec()));
    } else if (!is_global_) {
      WEIR_ASSIGN_OR_RETURN(gap_, expr::Evaluator::Compile(spec().gap_ms()));
    }
    for (const proto::Trigger& trigger : spec().triggers()) {
      WEIR_ASSIGN_OR_RETURN(triggers_.emplace_back(),
                            Trigger::Create(trigger, spec(), context().input_schema()));
      has_any_timers_ = has_any_timers_ || triggers_.back()->sets_any_timer();
      has_foreign_timers_ = has_foreign_timers_ || has_any_timers_ ||
                            triggers_.back()->domain().value_or(domain_) != domain_;
    }
    for (TimerQueue& queue : timers_) WEIR_RETURN_IF_ERROR(queue.Open());
    if (stored_in) WEIR_RETURN_IF_ERROR(MoveToInstants(*stored_in));
    return FindNextWindow();
  }

  absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier barrier) override {
    WEIR_ASSIGN_OR_RETURN(std::optional<PendingState> pending, WindowOperator::Snapshot(barrier));
    pending->state.mutable_keyed()->set_sessions_on_instants(!spec().session_timezone().empty());
    return pending;
  }

  absl::Status Process(const Batch& batch) override {
    WEIR_RETURN_IF_ERROR(AdvanceClock(context().job->clock->NowMs()));
    if (gap_ && batch.rows > 0) {
      WEIR_ASSIGN_OR_RETURN(gaps_, gap_->Evaluate(batch));
    }
    if (assigner_) WEIR_RETURN_IF_ERROR(assigner_->LoadInputs(batch));
    for (const auto& trigger : triggers_) WEIR_RETURN_IF_ERROR(trigger->OnBatch(batch));
    return WindowOperator::Process(batch);
  }

  // A timer fires after its millisecond, since rows may arrive until then.
  int64_t next_timer_ms() const override {
    return SaturatingAdd(timers_[kProcessingTime].next_time(), 1);
  }

  absl::Status OnClock() override { return Process({}); }

  absl::Status Finish() override {
    WEIR_RETURN_IF_ERROR(AdvanceClock(kMaxTime));
    return Process({});
  }

  void Report(proto::NodeReport& report) const override {
    WindowOperator::Report(report);
    report.set_state_memory_bytes(static_cast<int64_t>(memory_bytes()));
    if (sets_.largest_bytes() > memory_limit_) {
      report.add_warnings(
          fmt::format("The state of a single key takes {}, which is more than this subtask's share "
                      "of --memory.",
                      FormatBytes(static_cast<int64_t>(sets_.largest_bytes()))));
    }
    if (next_window_) *report.mutable_next_window() = *next_window_;
  }

 private:
  using Handle = state::StateCache<WindowSet>::Handle;
  static constexpr uint32_t kLookAhead = 16;

  size_t memory_bytes() const {
    return sets_.memory_bytes() + timers_[0].memory_bytes() + timers_[1].memory_bytes() +
           changes_.memory_bytes();
  }

  // The old queued timers remain, and are ignored when they fire.
  absl::Status MoveToInstants(const absl::TimeZone& zone) {
    for (int group = store().key_groups().first; group < store().key_groups().end; ++group) {
      std::vector<std::string> keys;
      WEIR_RETURN_IF_ERROR(
          store().Scan(group, StateTag::kWindows, {}, [&](std::string_view key, std::string_view) {
            keys.emplace_back(key);
            return true;
          }));
      for (const std::string& key : keys) {
        WEIR_ASSIGN_OR_RETURN(const Handle set, Acquire(key));
        SessionsToInstants(zone, spec().gap_ms().literal().integer(), *set);
        WEIR_RETURN_IF_ERROR(Release(set));
      }
    }
    return absl::OkStatus();
  }

  // The window with the earliest timer in `domain`, or null, and the index of that timer.
  std::pair<WindowState*, size_t> EarliestTimer(WindowSet& set, TimeDomain domain) const {
    WindowState* earliest = nullptr;
    size_t place = 0;
    if (domain != domain_ && !has_foreign_timers_) return {earliest, place};
    for (WindowState& window : set.windows) {
      // Windows are sorted, and built-in triggers set no timer before a window's start.
      if (domain == domain_ && !has_any_timers_ && earliest != nullptr &&
          earliest->timers[place].time < window.span.start)
        break;
      for (size_t i = 0; i < window.timers.size(); ++i) {
        if (window.timers[i].domain != domain) continue;
        if (earliest == nullptr || window.timers[i].time < earliest->timers[place].time) {
          earliest = &window;
          place = i;
        }
      }
    }
    return {earliest, place};
  }

  int64_t CleanupTime(Span span) const {
    return SaturatingAdd(span.last(), spec().allowed_lateness_ms());
  }

  bool is_event_time() const { return !is_global_ && domain_ == kEventTime; }
  bool IsClosed(Span span) const { return is_event_time() && CleanupTime(span) <= key_watermark_; }

  // Any watermark can make a session late.
  int64_t NextSplitWatermark() const override { return kMinTime; }

  absl::Status AddRows(const Rows& rows, uint32_t begin, uint32_t end) override {
    for (uint32_t row = begin; row < end; ++row) {
      if (row + kLookAhead < rows.batch.rows) {
        // That row is likely to be in the same windows as the last.
        for (const Span span : spans_)
          sets_.Prefetch(HashOf(rows.keys.hash(row + kLookAhead), span));
      }
      const int64_t time = is_event_time() ? rows.batch.times->Int(row) : clock_;
      key_watermark_ = WatermarkOf(KeyGroupOfRow(rows, row));
      WEIR_RETURN_IF_ERROR(Assign(time, row));
      bool taken = false;
      for (const Span span : spans_) {
        if (has_fixed_bounds_ && IsClosed(span)) continue;
        WEIR_ASSIGN_OR_RETURN(const Handle set, sets_.Acquire(StateKeyOf(rows, row, span),
                                                              HashOf(rows.keys.hash(row), span)));
        WindowState* window = gap_ ? MergeSession(*set, span) : &OnlyWindow(*set, span);
        if (window != nullptr) WEIR_RETURN_IF_ERROR(AddRow(set, *window, rows, row));
        taken = taken || window != nullptr;
        WEIR_RETURN_IF_ERROR(Release(set));
      }
      if (!taken && is_event_time() &&
          SaturatingAdd(time, spec().allowed_lateness_ms()) <= key_watermark_) {
        MarkLate(row);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Assign(int64_t time, uint32_t row) {
    if (assigner_) return assigner_->Assign(time, row, spans_);
    if (grid_) {
      grid_->Assign(time, spans_);
    } else if (!gap_) {
      spans_.resize(1);
    } else if (gaps_->Int(row) > 0 && gaps_->Int(row) <= kLongestGapMs) {
      spans_.resize(1);
      spans_[0] = {time, time + gaps_->Int(row)};
    } else {
      return Invalid(
          "`gap_ms` is {} for a row, but a session's gap must be positive and at most 10,000 years",
          gaps_->IsNull(row) ? "null" : std::to_string(gaps_->Int(row)));
    }
    return absl::OkStatus();
  }

  std::string_view StateKeyOf(const Rows& rows, uint32_t row, Span span) {
    state_key_.Clear();
    state::AppendStatePrefix(KeyGroupOfRow(rows, row), StateTag::kWindows, state_key_);
    state_key_.Append(rows.keys.key(row));
    if (has_fixed_bounds_) {
      state_key_.AppendSortable(span.end);
      state_key_.AppendSortable(span.start);
    }
    return state_key_.view();
  }

  uint32_t HashOf(uint64_t key_hash, Span span) const {
    if (gap_) return key_hash;
    return key_hash ^ (static_cast<uint64_t>(span.end) * 0x9e3779b97f4a7c15 >> 32);
  }

  uint32_t HashOf(std::string_view state_key) const {
    const std::string_view key = KeyOfWindowSet(spec(), state_key);
    ByteReader bounds(state_key.substr(state::kStatePrefixBytes + key.size()));
    return HashOf(HashBytes(key), bounds.done() ? Span{} : Span{.end = bounds.ReadSortable()});
  }

  absl::StatusOr<Handle> Acquire(std::string_view state_key) {
    return sets_.Acquire(state_key, HashOf(state_key));
  }

  WindowState NewWindow(Span span) const {
    WindowState window{.span = span};
    window.triggers.resize(triggers_.size());
    return window;
  }

  WindowState& OnlyWindow(WindowSet& set, Span span) const {
    return set.empty() ? set.windows.Insert(set.windows.end(), NewWindow(span))
                       : *set.windows.begin();
  }

  // Merges `span` with the sessions that it touches. Null if it touches none and is too late.
  WindowState* MergeSession(WindowSet& set, Span span) {
    WindowState* const first = std::ranges::partition_point(
        set.windows, [&](const WindowState& window) { return window.span.end < span.start; });
    WindowState* const last = std::partition_point(
        first, set.windows.end(),
        [&](const WindowState& window) { return window.span.start <= span.end; });
    if (first == last)
      return IsClosed(span) ? nullptr : &set.windows.Insert(first, NewWindow(span));

    span = {std::min(span.start, first->span.start), std::max(span.end, (last - 1)->span.end)};
    if (span == first->span) return first;
    for (WindowState* other = first + 1; other != last; ++other) {
      function_.Merge(*first, *other);
      for (size_t i = 0; i < triggers_.size(); ++i) {
        triggers_[i]->Merge(first->triggers[i], other->triggers[i]);
      }
    }
    set.windows.Erase(first + 1, last);
    first->span = span;
    first->timers.clear();
    for (size_t i = 0; i < triggers_.size(); ++i) triggers_[i]->OnMerged(ContextOf(*first, i));
    return first;
  }

  Trigger::Context ContextOf(WindowState& window, size_t trigger) const {
    return {window, window.triggers[trigger], key_watermark_, clock_};
  }

  // Combines one trigger's `vote` with those of the window's other triggers.
  void Combine(TriggerResult vote, size_t trigger, TriggerResult& result) const {
    result.fire = result.fire || vote.fire;
    result.purge = result.purge || vote.purge ||
                   (vote.fire && spec().triggers(static_cast<int>(trigger)).purge());
  }

  absl::Status AddRow(Handle set, WindowState& window, const Rows& rows, uint32_t row) {
    WEIR_RETURN_IF_ERROR(function_.Add(window, rows.batch, rows.inputs, row, set->arrivals++));
    TriggerResult result;
    for (size_t i = 0; i < triggers_.size(); ++i) {
      WEIR_ASSIGN_OR_RETURN(const TriggerResult vote,
                            triggers_[i]->OnRow(ContextOf(window, i), rows.batch, row));
      Combine(vote, i, result);
    }
    if (!is_global_) window.SetTimer({domain_, CleanupTime(window.span)});
    return Apply(result, set, window, TimingNow(window.span));
  }

  Timing TimingNow(Span span) const {
    return is_event_time() && span.last() <= key_watermark_ ? Timing::kLate : Timing::kEarly;
  }

  absl::Status Apply(TriggerResult result, Handle set, WindowState& window, Timing timing) {
    if (result.fire) {
      const std::string_view key = KeyOfWindowSet(spec(), set.key());
      WEIR_ASSIGN_OR_RETURN(const bool fired, function_.Fire(window, key, timing, results()));
      if (fired) WEIR_RETURN_IF_ERROR(EndResult(key, window.span));
    }
    if (result.purge) WindowFunction::Purge(window);
    return absl::OkStatus();
  }

  absl::Status OnWatermark(int64_t /*before*/) override {
    return FireTimers(kEventTime, watermark());
  }

  absl::Status AdvanceClock(int64_t now) {
    clock_ = std::max(clock_, now);
    return FireTimers(kProcessingTime, clock_ == kMaxTime ? kMaxTime : clock_ - 1);
  }

  absl::Status FireTimers(TimeDomain domain, int64_t until) {
    TimerQueue& queue = timers_[domain];
    while (queue.head() != nullptr && queue.head()->time <= until) {
      if (context().job->stopping) return absl::CancelledError("the task is stopping");
      WEIR_ASSIGN_OR_RETURN(const TimerQueue::Timer timer, queue.Pop());
      if (const std::string_view later = queue.Upcoming(kLookAhead); !later.empty()) {
        sets_.Prefetch(HashOf(later));
      }
      WEIR_ASSIGN_OR_RETURN(const Handle set, Acquire(timer.owner));
      // A queued timer that does not match was replaced by an earlier one, and is ignored.
      std::optional<int64_t>& current = set->queued[domain];
      if (current == timer.time) {
        current.reset();
        key_watermark_ = WatermarkOf(state::KeyGroupOfStateKey(timer.owner));
        WEIR_RETURN_IF_ERROR(FireWindowTimers(set, domain, timer.time));
      }
      WEIR_RETURN_IF_ERROR(Release(set));
    }
    return absl::OkStatus();
  }

  absl::Status FireWindowTimers(Handle set, TimeDomain domain, int64_t until) {
    while (true) {
      if (context().job->stopping) return absl::CancelledError("the task is stopping");
      const auto [window, place] = EarliestTimer(*set, domain);
      if (window == nullptr || window->timers[place].time > until) return absl::OkStatus();
      const WindowTimer timer = window->timers[place];
      window->timers.erase(window->timers.begin() + place);

      TriggerResult result;
      for (size_t i = 0; i < triggers_.size(); ++i) {
        WEIR_ASSIGN_OR_RETURN(const TriggerResult vote,
                              triggers_[i]->OnTimer(ContextOf(*window, i), timer));
        Combine(vote, i, result);
      }
      Timing timing = TimingNow(window->span);
      if (domain == domain_ && timer.time <= window->span.last()) {
        timing = timer.time == window->span.last() ? Timing::kOnTime : Timing::kEarly;
      }
      WEIR_RETURN_IF_ERROR(Apply(result, set, *window, timing));
      if (!is_global_ && timer == WindowTimer{domain_, CleanupTime(window->span)}) {
        set->windows.Erase(window, window + 1);
      }
    }
  }

  // Queues the set's earliest timers, releases it, and spills if memory is short.
  absl::Status Release(Handle set) {
    if (is_global_ && !set->empty() && IsBlank(*set->windows.begin())) *set = {};
    for (const TimeDomain domain : kDomains) {
      const auto [window, place] = EarliestTimer(*set, domain);
      std::optional<int64_t>& timer = set->queued[domain];
      if (window == nullptr || (timer && *timer <= window->timers[place].time)) continue;
      timer = window->timers[place].time;
      timers_[domain].Add(*timer, set.key());
    }
    if (set->empty()) *set = {};
    sets_.Release(set);
    // Allow for one huge key, or it would be spilled and reloaded for every row.
    constexpr size_t kRoomForLargest = 8;
    if (memory_bytes() <= std::max(memory_limit_, kRoomForLargest * sets_.largest_bytes()))
      return absl::OkStatus();

    WEIR_RETURN_IF_ERROR(WriteBack());
    sets_.Clear();
    for (TimerQueue& queue : timers_) queue.Shrink(memory_limit_ / 8);
    return absl::OkStatus();
  }

  static bool IsBlank(const WindowState& window) {
    return !window.has_content() && window.timers.empty() &&
           std::ranges::all_of(window.triggers, [](const TriggerState& state) {
             return !state.number && state.row.empty();
           });
  }

  absl::Status AfterBatch() override {
    memory_limit_ = memory_limit_bytes();
    return FindNextWindow();
  }

  absl::Status FindNextWindow() {
    next_window_.reset();
    const TimerQueue::Timer* head = timers_[domain_].head();
    if (is_global_ || head == nullptr) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const Handle set, Acquire(head->owner));
    if (const auto [window, place] = EarliestTimer(*set, domain_); window != nullptr) {
      next_window_.emplace();
      next_window_->set_start_ms(window->span.start);
      next_window_->set_end_ms(window->span.end);
      next_window_->set_due_ms(window->timers[place].time);
      next_window_->set_by_clock(domain_ == kProcessingTime);
    }
    sets_.Release(set, /*changed=*/false);
    return absl::OkStatus();
  }

  absl::Status WriteBack() override {
    sets_.WriteBack(changes_);
    for (TimerQueue& queue : timers_) queue.WriteBack();
    return store().Write(std::exchange(changes_, {}));
  }

  WindowFunction function_;
  const bool is_global_;
  const bool has_fixed_bounds_;
  const TimeDomain domain_;  // Of the window bounds.
  std::optional<GridAssigner> grid_;
  std::optional<PluginAssigner> assigner_;
  std::unique_ptr<expr::Evaluator> gap_;  // Only for sessions.
  std::vector<std::unique_ptr<Trigger>> triggers_;
  bool has_foreign_timers_ = false;  // A trigger uses the other time domain.
  bool has_any_timers_ = false;

  ChangeSet changes_;
  state::StateCache<WindowSet> sets_;
  std::array<TimerQueue, kDomains.size()> timers_;
  size_t memory_limit_ = memory_limit_bytes();
  int64_t clock_ = kMinTime;  // It never goes back.
  std::optional<proto::OpenWindow> next_window_;

  // For the current batch, row or timer.
  int64_t key_watermark_ = kMinTime;
  ColumnPtr gaps_;
  std::vector<Span> spans_;
  ByteBuffer state_key_;
};

}  // namespace

std::string_view KeyOfWindowSet(const proto::Window& spec, std::string_view state_key) {
  state_key.remove_prefix(state::kStatePrefixBytes);
  if (HasFixedBounds(spec)) state_key.remove_suffix(sizeof(Span));
  return state_key;
}

OpenedOperator OpenGeneralOperator(const OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(WindowFunction function,
                        WindowFunction::Create(context.node().window(), context.input_schema()));
  WEIR_ASSIGN_OR_RETURN(auto stored, KeyedOperator::Stored::Open(context));
  WEIR_ASSIGN_OR_RETURN(const std::optional<absl::TimeZone> stored_in,
                        ZoneOfStoredSessions(context));
  if (stored_in) WatermarksToInstants(*stored_in, stored.watermarks);
  auto general = std::make_unique<GeneralOperator>(std::move(stored), std::move(function));
  WEIR_RETURN_IF_ERROR(general->Open(stored_in));
  return general;
}

}  // namespace weir::operators
