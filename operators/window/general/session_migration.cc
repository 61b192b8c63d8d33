#include "operators/window/general/session_migration.h"

#include "common/time/zone.h"
#include "operators/core/wall_clock.h"

namespace weir::operators {

absl::StatusOr<std::optional<absl::TimeZone>> ZoneOfStoredSessions(const OperatorContext& context) {
  const std::string& zone = context.node().window().session_timezone();
  const std::vector<const proto::SubtaskState*> restored = context.restored();
  if (zone.empty() || restored.empty() || restored.front()->keyed().sessions_on_instants()) {
    return std::nullopt;
  }
  return LoadZone(zone);
}

void WatermarksToInstants(const absl::TimeZone& zone, std::span<int64_t> watermarks) {
  for (int64_t& watermark : watermarks) watermark = WallClock(zone).FromLocal(watermark);
}

void SessionsToInstants(const absl::TimeZone& zone, int64_t gap_ms, WindowSet& set) {
  for (WindowState& window : set.windows) {
    // Convert the times of the first and last rows, which are sure to be valid local times.
    window.span = {FromWallClock(window.span.start, zone),
                   FromWallClock(window.span.end - gap_ms, zone) + gap_ms};
    window.timers = {{kEventTime, window.span.last()}};
  }
  set.queued = {};
}

}  // namespace weir::operators
