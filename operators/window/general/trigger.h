#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "operators/window/general/window_state.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// As in Flink. Firing comes before purging.
struct TriggerResult {
  bool fire = false;
  bool purge = false;
};

// Decides when a window fires. Each kind behaves like Flink's trigger of the same name.
class Trigger {
 public:
  struct Context {
    WindowState& window;
    TriggerState& state;
    int64_t watermark;
    int64_t clock;  // kMaxTime once the input has ended.
  };

  static absl::StatusOr<std::unique_ptr<Trigger>> Create(const proto::Trigger& trigger,
                                                         const proto::Window& window,
                                                         const Schema& input);

  virtual ~Trigger() = default;

  // The domain of its timers, if it sets any.
  virtual std::optional<TimeDomain> domain() const { return std::nullopt; }

  // True if its timers may be in either domain, or earlier than the window's start.
  virtual bool sets_any_timer() const { return false; }

  // Comes before OnRow for any row of `batch`.
  virtual absl::Status OnBatch(const Batch& /*batch*/) { return absl::OkStatus(); }

  // OnTimer is called for all of the window's timers, including those of other triggers.
  virtual absl::StatusOr<TriggerResult> OnRow(const Context& context, const Batch& batch,
                                              uint32_t row) = 0;
  virtual absl::StatusOr<TriggerResult> OnTimer(const Context& /*context*/, WindowTimer /*timer*/) {
    return TriggerResult();
  }

  // When sessions merge, Merge combines the triggers' states and all timers are dropped. Then come
  // OnMerged, and OnRow for the row that caused the merge.
  virtual void Merge(TriggerState& /*state*/, const TriggerState& /*other*/) {}
  virtual void OnMerged(const Context& /*context*/) {}
};

}  // namespace weir::operators
