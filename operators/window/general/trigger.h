#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "operators/window/general/window_state.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// What is to become of a window: its result goes out, then its rows are dropped.
struct Verdict {
  bool fire = false;
  bool purge = false;
};

// Decides when a window fires. Each kind behaves as Flink's trigger of that name does.
class Trigger {
 public:
  // One window, as one of its triggers sees it.
  struct Context {
    WindowState& window;
    TriggerState& state;
    int64_t watermark;
    int64_t clock;  // kMaxTime once the input has ended.
  };

  // `window` is the node's whole setting, of which `trigger` is a part.
  static absl::StatusOr<std::unique_ptr<Trigger>> Create(const proto::Trigger& trigger,
                                                         const proto::Window& window,
                                                         const Schema& input);

  virtual ~Trigger() = default;

  // The kind of time that it sets alarms by, if it sets any.
  virtual std::optional<Domain> domain() const { return std::nullopt; }

  // Its alarms may go by either kind of time, and lie before their window's start.
  virtual bool sets_any_alarm() const { return false; }

  // Comes before OnRow for any row of `batch`.
  virtual absl::Status OnBatch(const Batch& /*batch*/) { return absl::OkStatus(); }

  // A trigger hears of all its window's alarms.
  virtual absl::StatusOr<Verdict> OnRow(const Context& context, const Batch& batch,
                                        uint32_t row) = 0;
  virtual absl::StatusOr<Verdict> OnAlarm(const Context& /*context*/, WindowAlarm /*alarm*/) {
    return Verdict();
  }

  // When sessions merge, each one's state is folded into that of a new window without alarms.
  // OnMerged follows, and then OnRow for the row that merged them.
  virtual void Merge(TriggerState& /*state*/, const TriggerState& /*other*/) {}
  virtual void OnMerged(const Context& /*context*/) {}
};

}  // namespace weir::operators
