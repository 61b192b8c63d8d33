#pragma once

#include <cstdint>
#include <vector>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "operators/window/span.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// Assigns an instant to its tumbling, sliding or cumulative windows.
//
// In a time zone, window bounds follow local time, so a day has 23 to 25 hours. Windows that repeat
// at least hourly keep their length when daylight saving time changes.
class GridAssigner {
 public:
  static absl::StatusOr<GridAssigner> Create(const proto::Window& window);

  // Replaces `windows`. There are none in a gap between sliding windows.
  void Assign(int64_t time, std::vector<Span>& windows) const;

 private:
  GridAssigner(const proto::Window& window, absl::TimeZone zone);

  void AssignOnGrid(int64_t time, std::vector<Span>& windows) const;
  int64_t WallTimeOf(int64_t instant) const;
  int64_t FirstInstantAt(int64_t wall_time) const;

  bool cumulative_;
  int64_t size_;
  int64_t slide_;
  int64_t offset_;
  absl::TimeZone zone_;
};

}  // namespace weir::operators
