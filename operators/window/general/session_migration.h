// Format 1 stored SQL session windows over TIMESTAMP_LTZ in local time. These functions convert
// that state to instants during a restore.
#pragma once

#include <optional>
#include <span>

#include <absl/time/time.h>

#include "operators/core/operator.h"
#include "operators/window/general/window_state.h"

namespace weir::operators {

// Empty unless the restored state needs converting.
absl::StatusOr<std::optional<absl::TimeZone>> ZoneOfStoredSessions(const OperatorContext& context);

void WatermarksToInstants(const absl::TimeZone& zone, std::span<int64_t> watermarks);

// Leaves the set without timers.
void SessionsToInstants(const absl::TimeZone& zone, int64_t gap_ms, WindowSet& set);

}  // namespace weir::operators
