#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// Decides how many rows may be in flight on each input channel of a task, like Flink's buffer
// debloating. All channels together get about 200 ms of the task's work: enough to keep a fast task
// busy, and so little that a barrier never queues for long in front of a slow one.
class CreditWindow {
 public:
  CreditWindow(size_t channel_count, size_t budget_bytes)
      : channel_count_(static_cast<double>(channel_count)),
        budget_bytes_(static_cast<double>(budget_bytes)) {}

  int64_t rows() const { return rows_; }

  // The task needed `span_us` for a batch, including any back pressure from downstream.
  void Observe(int64_t rows, size_t bytes, int64_t span_us) {
    // A moving average, in which 200 ms of work halve the weight of all earlier batches.
    const double kept = kTargetUs / (kTargetUs + static_cast<double>(span_us));
    seen_rows_ = seen_rows_ * kept + static_cast<double>(rows);
    seen_bytes_ = seen_bytes_ * kept + static_cast<double>(bytes);
    seen_us_ = seen_us_ * kept + static_cast<double>(span_us);

    const double by_time = seen_rows_ * kTargetUs / (seen_us_ + 1);
    const double by_memory = seen_rows_ * budget_bytes_ / (seen_bytes_ + 1);
    const double wanted = std::min(by_time, by_memory) / channel_count_;
    const double most = std::min(kMaxRows, static_cast<double>(rows_ + rows));
    rows_ = static_cast<int64_t>(std::clamp(wanted, kMinRows, most));
  }

 private:
  static constexpr double kTargetUs = 200'000;
  static constexpr double kMinRows = 2;
  static constexpr double kMaxRows = 131'072;

  double channel_count_;
  double budget_bytes_;
  double seen_rows_ = 0;
  double seen_bytes_ = 0;
  double seen_us_ = 0;
  int64_t rows_ = Credit::kInitialWindowRows;
};

}  // namespace weir::taskmanager
