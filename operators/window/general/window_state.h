// The state of the general window operator, and its encoding.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "common/base/bytes.h"
#include "common/data/key_table.h"
#include "expr/aggregates/fixed_width_aggregate.h"
#include "operators/core/control_events.h"
#include "operators/window/span.h"

namespace weir::operators {

// The state of one aggregate in one window. See WindowAggregates.
struct Accumulator {
  std::array<int64_t, expr::FixedWidthAggregate::kMaxBaseWords> words{};
  std::string bytes;
  std::unique_ptr<KeyTable> set;
};

// The state of one trigger in one window. Each Trigger uses the fields that it needs.
struct TriggerState {
  std::optional<int64_t> number;
  std::string row;
};

// For an evictor or a window function.
struct BufferedRow {
  int64_t arrival = 0;
  int64_t time = 0;
  std::string bytes;
};

inline constexpr std::array kDomains = {kEventTime, kProcessingTime};

struct WindowTimer {
  TimeDomain domain;
  int64_t time;

  friend bool operator==(const WindowTimer&, const WindowTimer&) = default;
};

struct WindowState {
  bool has_content() const { return !accumulators.empty() || !rows.empty(); }

  // Ignores duplicates.
  void SetTimer(WindowTimer timer);

  Span span;
  // The content: either accumulators, or rows in order of arrival.
  absl::InlinedVector<Accumulator, 1> accumulators;
  std::vector<BufferedRow> rows;
  size_t row_bytes = 0;  // Of `rows`.
  absl::InlinedVector<TriggerState, 1> triggers;
  absl::InlinedVector<WindowTimer, 2> timers;
};

// Windows in time order. Adding at the back and removing at the front are cheap.
class WindowList {
 public:
  bool empty() const { return first_ == windows_.size(); }
  size_t size() const { return windows_.size() - first_; }
  size_t capacity() const { return windows_.capacity(); }
  WindowState* begin() { return windows_.data() + first_; }
  WindowState* end() { return windows_.data() + windows_.size(); }
  const WindowState* begin() const { return windows_.data() + first_; }
  const WindowState* end() const { return windows_.data() + windows_.size(); }

  // Both may move other windows. Erase never moves those before `from`.
  WindowState& Insert(WindowState* before, WindowState window);
  void Erase(WindowState* from, WindowState* to);

 private:
  absl::InlinedVector<WindowState, 1> windows_;
  size_t first_ = 0;  // Earlier elements have been erased.
};

// The unit of state: all the sessions of a key, since they can merge, or else one window of a key.
//
// One window with one aggregate is stored inline, so that one prefetch loads it.
//
// Only the earliest timer of each domain is in the TimerQueue. So moving a timer later, as every
// row of a session does, does not touch the queue.
struct WindowSet {
  bool empty() const { return windows.empty(); }
  size_t memory_bytes() const;  // Beyond its own size. With many windows, an estimate.
  void Encode(ByteBuffer& out) const;
  void Decode(ByteReader& in);

  WindowList windows;
  int64_t arrivals = 0;
  std::array<std::optional<int64_t>, kDomains.size()> queued;  // In the TimerQueues.
};

}  // namespace weir::operators
