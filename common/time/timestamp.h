// Instants as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/bytes.h"
#include "common/base/status.h"

namespace weir {

// The first and last millisecond of the years 0000 to 9999, which are the ones that input may name.
inline constexpr int64_t kEarliestTimestamp = -62'167'219'200'000;
inline constexpr int64_t kLatestTimestamp = 253'402'300'799'999;

// "2026-01-01T10:00:00.000Z". Any instant can be written; a year beyond 9999 takes more digits.
std::string FormatTimestamp(int64_t time_ms);
void AppendTimestamp(int64_t time_ms, ByteBuffer& out);

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// What a spelling may leave open.
struct TimestampDefaults {
  absl::TimeZone zone = absl::UTCTimeZone();
  DateOrder date_order = DateOrder::kUnknown;
};

// Reads a date, and optionally a time of day and a zone, as milliseconds since 1970:
//
//   2026-01-31T10:00:00.5+08:00     2026-01-31 10:00:00      20260131T100000Z     2026/1/31
//   31.01.2026 10:00                1/31/2026 10:00 PM       31/Jan/2026:10:00:00 +0100
//   Sat, 31 Jan 2026 10:00:00 GMT   January 31st, 2026       Sat Jan 31 10:00:00 UTC 2026
//
// Digits below a millisecond are dropped. A local time that a zone skips or repeats takes the
// offset from before the change. A bare number is not read: its unit is the caller's to know.
//
// Returns InvalidArgument, with a message that quotes `text`, if it is no timestamp or if it could
// mean two days, as 03/04/2026 does while the order is unknown.
absl::StatusOr<int64_t> ParseTimestamp(std::string_view text,
                                       const TimestampDefaults& defaults = {});

// All that the text of a timestamp says.
struct TimestampParts {
  // `zone` counts only if there is no offset.
  int64_t InstantMs(const absl::TimeZone& zone) const;

  int64_t wall_ms = 0;  // The date and the time of day, as if they were in UTC.
  int64_t ns_in_ms = 0;
  std::optional<int> offset_minutes;
};

// As ParseTimestamp, for a caller that needs the finer digits, or a time without a zone as it is.
absl::StatusOr<TimestampParts> ReadTimestamp(std::string_view text,
                                             DateOrder date_order = DateOrder::kUnknown);

}  // namespace weir
