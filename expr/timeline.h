#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "common/data/type.h"
#include "common/time/calendar.h"
#include "common/time/timestamp.h"
#include "common/time/zone.h"
#include "expr/kernel.h"

namespace weir::expr {

// For a Function::rule. Makes the result a timestamp of `kind`, with a precision of `digits` but at
// least 3. A type that the plan already has is kept, because constant folding may have changed the
// argument since.
inline bool GivesTimestamp(Type::Kind kind, int64_t digits, Overload& overload) {
  if (overload.result == Type::kNull) {
    overload.result =
        Type::WithPrecision(kind, static_cast<int>(std::clamp<int64_t>(digits, 3, 9)));
  }
  return overload.result.kind() == kind;
}

// Converts between WallTime and the values of a date, time or timestamp type, so that one kernel
// serves all those types.
class Timeline {
 public:
  // Instants are shown in `zone`.
  explicit Timeline(const Type& type, absl::TimeZone zone = absl::UTCTimeZone())
      : kind_(type.kind()),
        ticks_per_ms_(type.is_timestamp() ? type.ticks_per_ms() : 1),
        zone_(zone),
        zoned_(kind_ == Type::kTimestampLtz && zone != absl::UTCTimeZone()) {
    for (int digits = type.precision(); digits < 9; ++digits) finest_nanos_ *= 10;
  }

  WallTime Read(int64_t value) const {
    constexpr int64_t kMostDays = kMaxTime / kDayMs;
    if (kind_ == Type::kDate) return {std::clamp(value, -kMostDays, kMostDays) * kDayMs};
    WallTime time{value};
    if (ticks_per_ms_ != 1) {
      time = {FloorDiv(value, ticks_per_ms_),
              FloorMod(value, ticks_per_ms_) * (1'000'000 / ticks_per_ms_)};
    }
    if (zoned_) time.ms = ToWallClock(time.ms, zone_);
    return time;
  }

  // Without the digits that the type's precision lacks.
  WallTime Truncate(WallTime time) const {
    if (finest_nanos_ <= 1'000'000) return {time.ms, time.nanos - time.nanos % finest_nanos_};
    return {SaturatingAdd(time.ms, -FloorMod(time.ms, finest_nanos_ / 1'000'000))};
  }

  // Returns nullopt for a time that the type does not reach.
  std::optional<int64_t> TryMake(WallTime time) const {
    if (kind_ == Type::kDate) return time.days();
    if (kind_ == Type::kTime) return time.ms_of_day();
    if (zoned_) time.ms = FromWallClock(time.ms, zone_);
    if (ticks_per_ms_ == 1) return time.ms;
    int64_t ticks = 0;
    if (__builtin_mul_overflow(time.ms, ticks_per_ms_, &ticks) ||
        __builtin_add_overflow(ticks, time.nanos * ticks_per_ms_ / 1'000'000, &ticks)) {
      return std::nullopt;
    }
    return ticks;
  }

  // Like TryMake, for a kernel that fails with an overflow.
  Checked<int64_t> Make(WallTime time) const {
    const std::optional<int64_t> value = TryMake(time);
    return {value.value_or(0), value.has_value()};
  }

 private:
  Type::Kind kind_;
  int64_t ticks_per_ms_;
  int64_t finest_nanos_ = 1;
  absl::TimeZone zone_;
  bool zoned_;
};

}  // namespace weir::expr
