// What the general operator remembers, and how it is stored.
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
#include "operators/window/span.h"

namespace weir::operators {

// The state of one aggregate in one window. Each Aggregator uses the fields that it needs.
struct Accumulator {
  std::array<int64_t, expr::WordAggregate::kMaxBaseWords> words{};
  std::string bytes;
  std::unique_ptr<KeyTable> set;
};

// The state of one trigger in one window. Each Trigger uses the fields that it needs.
struct TriggerState {
  std::optional<int64_t> number;
  std::string row;
};

// A row that is kept whole, because an evictor may yet remove it.
struct KeptRow {
  int64_t arrival = 0;
  int64_t time = 0;
  std::string bytes;
};

// Whose time a timer goes by.
enum class Domain : uint8_t { kWatermark, kClock };
inline constexpr std::array kDomains = {Domain::kWatermark, Domain::kClock};

struct WindowAlarm {
  Domain domain;
  int64_t time;

  friend bool operator==(const WindowAlarm&, const WindowAlarm&) = default;
};

struct WindowState {
  bool has_content() const { return !accumulators.empty() || !rows.empty(); }

  // Setting an alarm twice is setting it once.
  void SetAlarm(WindowAlarm alarm);

  Span span;
  // The content: accumulators, or with an evictor rows in order of arrival.
  absl::InlinedVector<Accumulator, 1> accumulators;
  std::vector<KeptRow> rows;
  size_t row_bytes = 0;  // Of `rows`.
  absl::InlinedVector<TriggerState, 1> triggers;
  absl::InlinedVector<WindowAlarm, 2> alarms;
};

// Windows in order of time. They mostly come at the back and go from the front, both cheaply.
class WindowList {
 public:
  bool empty() const { return first_ == windows_.size(); }
  size_t size() const { return windows_.size() - first_; }
  size_t capacity() const { return windows_.capacity(); }
  WindowState* begin() { return windows_.data() + first_; }
  WindowState* end() { return windows_.data() + windows_.size(); }
  const WindowState* begin() const { return windows_.data() + first_; }
  const WindowState* end() const { return windows_.data() + windows_.size(); }

  // Both may move the other windows, but Erase not those before `from`.
  WindowState& Insert(WindowState* before, WindowState window);
  void Erase(WindowState* from, WindowState* to);

 private:
  absl::InlinedVector<WindowState, 1> windows_;
  size_t first_ = 0;  // Those before it are gone.
};

// The unit of state: all the sessions of a key, since they can merge, or else one window of a key.
//
// A single window with a single aggregate lies within it, where one prefetch finds it.
//
// Its windows' alarms share one timer for each domain, set for the earliest. An alarm that moves
// later, as a session's does with every row, therefore costs no work on the timer queue.
struct WindowSet {
  bool empty() const { return windows.empty(); }
  size_t memory_bytes() const;  // Beyond its own size. With many windows, an estimate.
  void Encode(ByteBuffer& out) const;
  void Decode(ByteReader& in);

  WindowList windows;
  int64_t arrivals = 0;
  std::array<std::optional<int64_t>, kDomains.size()> timers;
};

}  // namespace weir::operators
