#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace weir::operators {

// Spreads rows evenly at a maximum rate. A pause does not allow a burst afterwards.
class RateLimiter {
 public:
  // A rate of zero is no limit.
  RateLimiter(double rows_per_second, int64_t now_us)
      : row_us_(rows_per_second > 0 ? 1e6 / rows_per_second : 0),
        next_us_(static_cast<double>(now_us)) {}

  // How many rows to send at once: 10 ms worth, and at least one.
  size_t portion_rows() const {
    return row_us_ == 0 ? SIZE_MAX : std::max<size_t>(1, static_cast<size_t>(kSpanUs / row_us_));
  }

  // How long until the next portion may go.
  int64_t WaitUs(int64_t now_us) const {
    return std::max<int64_t>(0, std::llround(next_us_) - now_us);
  }

  void Spend(size_t rows, int64_t now_us) {
    // A little slack makes up for waking late.
    next_us_ = std::max(next_us_, static_cast<double>(now_us) - kSpanUs) +
               static_cast<double>(rows) * row_us_;
  }

 private:
  static constexpr double kSpanUs = 10'000;

  double row_us_;
  double next_us_;
};

}  // namespace weir::operators
