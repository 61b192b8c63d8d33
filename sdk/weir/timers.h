// Time, as process functions and triggers see it.
#pragma once

#include "weir/values.h"

namespace weir::sdk {

enum class TimeDomain {
  kEvent = WEIR_EVENT_TIME,            // A timer fires when the watermark reaches its time.
  kProcessing = WEIR_PROCESSING_TIME,  // It fires when the clock does.
};

struct Timer {
  TimeDomain domain;
  Timestamp time;
};

// Timers belong to the current key or window, and are checkpointed like other state. Setting a
// timer twice has no further effect. A timer in the past fires when time next advances. If a
// process function's OnTimer sets a processing-time timer at or before the time of the one that is
// firing, it is set for 1 ms from now.
class Timers {
 public:
  explicit Timers(WeirCall* call) : call_(call) {}

  // No more rows are expected up to this time. Timestamp::min() at first.
  Timestamp watermark() const { return internal::TimestampOf(call_->watermark_ms); }

  // The end of a bounded input passes all event time, so every event-time timer fires, even one
  // that is set then. A timer that always sets the next has to stop here.
  bool input_has_ended() const { return watermark() == Timestamp::max(); }

  // The time of day. Unlike the system's clock, a test can move it.
  Timestamp now() const { return internal::TimestampOf(call_->now_ms); }

  void SetTimer(TimeDomain domain, Timestamp time) {
    call_->host->set_timer(call_, static_cast<int32_t>(domain), internal::MillisecondsOf(time));
  }
  void DeleteTimer(TimeDomain domain, Timestamp time) {
    call_->host->delete_timer(call_, static_cast<int32_t>(domain), internal::MillisecondsOf(time));
  }

 protected:
  WeirCall* call_;
};

}  // namespace weir::sdk
