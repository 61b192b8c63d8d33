// A date and a time as CAST reads them from text.
#pragma once

#include <optional>
#include <string_view>

#include <absl/time/time.h>

#include "expr/timeline.h"

namespace weir::expr {

struct WrittenTime {
  // Reads "2026-01-31", perhaps with a time after a space or a T, and after that perhaps an offset:
  // "Z", "+08", "+0800" or "+08:00". Returns nullopt for all else, and for 30 February or hour 25.
  static std::optional<WrittenTime> Parse(std::string_view text);

  // What the clocks of `zone` show at this time. Without an offset, that is what was written.
  WallTime OnClockOf(const absl::TimeZone& zone) const;

  // The instant, in UTC. Without an offset, what was written is on the clocks of `zone`.
  WallTime InstantIn(const absl::TimeZone& zone) const;

  // Flink's TRY_CAST to TIMESTAMP and its TO_TIMESTAMP give NULL for such text, and so do Weir's.
  bool is_local_iso() const { return separator == 'T' && !offset_seconds; }

  WallTime time;
  std::optional<int> offset_seconds;
  char separator = 0;  // Zero for a date alone.
};

// The number of digits after the seconds' point in `text`, up to 9.
int FractionDigitsIn(std::string_view text);

}  // namespace weir::expr
