// Keyed process functions: any logic over the rows of a key, with state and timers.
//
//   // Tells of each device that has been silent for a while.
//   class Silence : public sdk::ProcessFunction {
//    public:
//     explicit Silence(sdk::Setup& setup)
//         : patience_(setup.Option<sdk::Duration>("after")),
//           due_(setup.AddValueState<sdk::Timestamp>("due")),
//           silent_(setup.AddOutput<sdk::Timestamp>({"since"})) {}
//
//     void OnRow(const sdk::Row& row, sdk::ProcessContext& context) override {
//       if (const auto due = due_.Get()) context.DeleteTimer(sdk::TimeDomain::kEvent, *due);
//       due_.Set(row.time() + patience_);
//       context.SetTimer(sdk::TimeDomain::kEvent, row.time() + patience_);
//     }
//
//     void OnTimer(sdk::Timer timer, sdk::ProcessContext&) override {
//       silent_.Emit(timer.time - patience_);
//       due_.Clear();
//     }
//
//    private:
//     sdk::Duration patience_;
//     sdk::ValueState<sdk::Timestamp> due_;
//     sdk::Output<sdk::Timestamp> silent_;
//   };
//
// In a job file:  quiet: {input: pings, key_by: [device], process: {type: silence, after: 5m}}
#pragma once

#include "weir/setup.h"
#include "weir/timers.h"

namespace weir::sdk {

namespace internal {

inline Row KeyOf(WeirCall* call) {
  const WeirValue* const values = call->host->key(call);
  if (values == nullptr) throw std::runtime_error("it has no key");
  return {values, nullptr};
}

}  // namespace internal

class ProcessContext : public Timers {
 public:
  using Timers::Timers;

  // The current key. Only Inputs that are `key_by` columns have values; the others are null.
  Row key() const { return internal::KeyOf(call_); }
};

// One instance serves many keys, and is replaced after a failure. Whatever must be remembered goes
// in state, not in plain members.
class ProcessFunction {
 public:
  virtual ~ProcessFunction() = default;

  // Rows come in the order of their arrival, even those behind the watermark. What is emitted here
  // has the row's event time.
  virtual void OnRow(const Row& row, ProcessContext& context) = 0;

  // Rows that an event-time timer emits have the timer's time. Those of a processing-time timer
  // have the event time of the row or timer that set it, or, if that is now late, the earliest time
  // that is not. Processing-time timers stop when the input ends.
  virtual void OnTimer(Timer /*timer*/, ProcessContext& /*context*/) {}
};

}  // namespace weir::sdk
