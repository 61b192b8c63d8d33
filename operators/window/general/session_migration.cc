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
    // These are the times of its first and last rows, which the wall clock did show.
    window.span = {FromWallClock(window.span.start, zone),
                   FromWallClock(window.span.end - gap_ms, zone) + gap_ms};
    window.alarms = {{Domain::kWatermark, window.span.last()}};
  }
  set.timers = {};
}

}  // namespace weir::operators
