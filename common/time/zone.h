#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/time/time.h>

#include "common/base/status.h"

namespace weir {

// A zone of the time zone database, such as "Europe/Berlin".
std::optional<absl::TimeZone> FindNamedZone(std::string_view name);

// A zone as Java names it: "Europe/Berlin", "GMT+08:00" or "-05:00". Empty is UTC.
std::optional<absl::TimeZone> FindZone(std::string_view name);

// Like FindZone, for a zone in a plan. The planner found it, so a failure means missing tzdata.
absl::StatusOr<absl::TimeZone> LoadZone(std::string_view name);

// What the clocks of `zone` show at an instant, in milliseconds as if that were in UTC.
int64_t ToWallClock(int64_t instant_ms, const absl::TimeZone& zone);

// The other way. A time that the zone skips or repeats takes the offset from before the change.
int64_t FromWallClock(int64_t wall_ms, const absl::TimeZone& zone);

}  // namespace weir
