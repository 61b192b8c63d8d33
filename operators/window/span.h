#pragma once

#include <compare>
#include <cstdint>

#include "common/time/clock.h"

namespace weir::operators {

// The times [start, end). By default all of time, which is the global window.
struct Span {
  // A window fires when the watermark reaches this, and its result has it as event time.
  int64_t last() const { return end - 1; }
  bool Contains(int64_t time) const { return start <= time && time < end; }

  friend auto operator<=>(const Span&, const Span&) = default;

  int64_t start = kMinTime;
  int64_t end = kMaxTime;
};

}  // namespace weir::operators
