// The parts of a window. Each takes the place of a built-in one, and goes with any of the others.
// Each has a constructor that takes a Setup&, or none.
//
//   busy:
//     input: readings
//     key_by: [sensor]
//     window:
//       type: shifts                               # a WindowAssigner
//       trigger: {type: total_over, limit: 100}    # a Trigger
//       evictor: {type: outliers, when: before}    # an Evictor
//     function: quartiles                          # a WindowFunction, in place of `aggregate`
#pragma once

#include <tuple>
#include <vector>

#include "weir/process.h"

namespace weir::sdk {

// The times [start, end). The global window runs from Timestamp::min() to Timestamp::max().
struct Window {
  // The window is complete when the watermark reaches this.
  Timestamp last() const { return end - Duration(1); }

  friend auto operator<=>(const Window&, const Window&) = default;

  Timestamp start;
  Timestamp end;
};

namespace internal {

inline Window WindowOf(const WeirCall* call) {
  return {TimestampOf(call->window_start_ms), TimestampOf(call->window_end_ms)};
}

}  // namespace internal

// Says which windows a row is in. They never merge. Unless the job names a trigger, each fires at
// its end.
class WindowAssigner {
 public:
  virtual ~WindowAssigner() = default;

  // Adds any number to `windows`, which is empty. `time` is the row's event time, or for a window
  // with `time: processing` the time of day.
  virtual void Assign(const Row& row, Timestamp time, std::vector<Window>& windows) = 0;
};

enum class Action {
  kContinue = 0,
  kFire = WEIR_FIRE,    // Puts out the window's result, if it has any rows.
  kPurge = WEIR_PURGE,  // Drops its rows. The trigger's state and timers stay.
  kFireAndPurge = WEIR_FIRE | WEIR_PURGE,
};

class TriggerContext : public Timers {
 public:
  using Timers::Timers;

  Window window() const { return internal::WindowOf(call_); }
};

struct NoState {
  static std::tuple<> Fields() { return {}; }
  void Merge(const NoState& /*other*/) {}
};

// Decides when a window fires. Each window of each key has its own `state`, of any type that
// weir/state.h lists. It starts as State{}, and takes no space while it equals State{}. State and
// timers are dropped when their window closes.
template <typename StateType = NoState>
class Trigger {
 public:
  using State = StateType;

  virtual ~Trigger() = default;

  // The row is in the window already.
  virtual Action OnRow(const Row& row, State& state, TriggerContext& context) = 0;

  // At the end of a bounded input, the processing-time timers that are set by then fire too.
  virtual Action OnTimer(Timer /*timer*/, State& /*state*/, TriggerContext& /*context*/) {
    return Action::kContinue;
  }

  // To go with sessions, override this and give State a `void Merge(const State& other)`. When a
  // session grows or joins others, their states are merged and their timers dropped: set here
  // those that it still needs. OnRow follows, for the row that caused it.
  virtual void OnMerged(State& /*state*/, TriggerContext& /*context*/) {}
};

// Removes rows from a window for good, each time that it fires: before its result is computed, or
// with `when: after` after that.
class Evictor {
 public:
  virtual ~Evictor() = default;

  // `evicted` has a false for each row.
  virtual void Evict(const Rows& rows, Window window, std::vector<bool>& evicted) = 0;
};

class WindowContext {
 public:
  explicit WindowContext(WeirCall* call) : call_(call) {}

  Window window() const { return internal::WindowOf(call_); }

  // The current key. Only Inputs that are `key_by` columns have values; the others are null.
  Row key() const { return internal::KeyOf(call_); }

 private:
  WeirCall* call_;
};

// Turns all the rows of a window into any number of results, each time that it fires. The window
// has to keep its rows for that, so prefer an aggregate where one will do.
class WindowFunction {
 public:
  virtual ~WindowFunction() = default;

  virtual void OnWindow(const Rows& rows, WindowContext& context) = 0;
};

}  // namespace weir::sdk
