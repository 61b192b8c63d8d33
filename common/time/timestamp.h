// Instants as text.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/time/calendar.h"

namespace weir {

// The first and last millisecond of the years 0000 to 9999, which are the ones that input may name.
inline constexpr int64_t kEarliestTimestamp = -62'167'219'200'000;
inline constexpr int64_t kLatestTimestamp = 253'402'300'799'999;

// No computed time is further than this from 1970, some 800,000 years, so that the calendar's
// arithmetic cannot overflow.
inline constexpr int64_t kFurthestMs = 100 * kLatestTimestamp;

// What a wall clock shows. A date is at midnight, and a time on 1970-01-01.
struct WallTime {
  int64_t days() const { return FloorDiv(ms, kDayMs); }
  int64_t ms_of_day() const { return FloorMod(ms, kDayMs); }
  int64_t nanos_of_second() const { return FloorMod(ms, 1000) * 1'000'000 + nanos; }

  bool is_in_calendar() const { return ms >= -kFurthestMs && ms <= kFurthestMs; }
  bool has_four_digit_year() const { return ms >= kEarliestTimestamp && ms <= kLatestTimestamp; }

  friend auto operator<=>(const WallTime&, const WallTime&) = default;

  int64_t ms = 0;
  int64_t nanos = 0;  // Within the millisecond.
};

// "2026-01-01T10:00:00.000Z". Any instant can be written; a year beyond 9999 takes more digits.
std::string FormatTimestamp(int64_t time_ms);
void AppendTimestamp(int64_t time_ms, ByteBuffer& out);

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// How to read a timestamp whose text gives no zone, or no clear order of day and month.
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

// A timestamp as it was written, before a time zone is applied. Every reader of timestamps returns
// one: ReadTimestamp, ParseCastTimestamp and DatePattern::Parse.
struct TimestampParts {
  // The instant. `zone` applies only if the text had no offset.
  int64_t InstantMs(const absl::TimeZone& zone) const;
  WallTime InstantIn(const absl::TimeZone& zone) const { return {InstantMs(zone), ns_in_ms}; }

  // The local time in `zone`. If the text had no offset, that is the time as it was written.
  WallTime LocalTimeIn(const absl::TimeZone& zone) const;

  // ISO 8601 without an offset, for which Flink's TRY_CAST to TIMESTAMP and TO_TIMESTAMP give NULL.
  bool is_local_iso() const { return separator == 'T' && !offset_seconds; }

  int64_t wall_ms = 0;  // The date and the time of day, as if they were in UTC.
  int64_t ns_in_ms = 0;
  std::optional<int> offset_seconds;
  char separator =
      0;  // Between date and time, if there is a time. Only ParseCastTimestamp sets it.
};

// Like ParseTimestamp, but keeps the digits below a millisecond, and applies no zone.
absl::StatusOr<TimestampParts> ReadTimestamp(std::string_view text,
                                             DateOrder date_order = DateOrder::kUnknown);

}  // namespace weir
