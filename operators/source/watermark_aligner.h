#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "common/time/clock.h"

namespace weir::operators {

// Watermark alignment: keeps a source subtask from running ahead, in event time, of the others that
// feed the same window. Rows read early would only pile up as state.
//
// A subtask may lead the slowest by as much as the slowest advanced in the last 100 ms. This needs
// no setting, and subtasks that are level never wait. Only subtasks with unread rows count, so
// nobody waits for a quiet partition.
class WatermarkAligner {
 public:
  // Tells the others where this subtask is; empty if it has nothing to read.
  using Announce = std::function<void(std::optional<int64_t>)>;

  explicit WatermarkAligner(Announce announce) : announce_(std::move(announce)) {}

  void OnSlowestOther(std::optional<int64_t> watermark, int64_t now_ms);

  // A split whose watermark is beyond this has to wait.
  int64_t Limit(int64_t now_ms);

  // The least watermark among this subtask's splits that have rows left.
  void OnOwnWatermark(std::optional<int64_t> own, int64_t now_ms);

 private:
  struct Sample {
    int64_t at_ms;
    int64_t watermark;
  };

  const Announce announce_;
  // Until they report, the others are assumed to be at kMinTime.
  std::deque<Sample> slowest_ = {{0, kMinTime}};
  std::optional<int64_t> announced_ = kMinTime;
  int64_t settled_ms_ = 0;  // When `announced_` was last up to date.
};

}  // namespace weir::operators
