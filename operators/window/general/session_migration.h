// Format 1 stored SQL's sessions on instants by the wall clock of the session's time zone. These
// convert such state as it is restored.
#pragma once

#include <optional>
#include <span>

#include <absl/time/time.h>

#include "operators/core/operator.h"
#include "operators/window/general/window_state.h"

namespace weir::operators {

// None unless the node's state is in local times and its rows are not.
absl::StatusOr<std::optional<absl::TimeZone>> ZoneOfStoredSessions(const OperatorContext& context);

void WatermarksToInstants(const absl::TimeZone& zone, std::span<int64_t> watermarks);

// Leaves the set without timers.
void SessionsToInstants(const absl::TimeZone& zone, int64_t gap_ms, WindowSet& set);

}  // namespace weir::operators
