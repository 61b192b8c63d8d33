// The events that a channel carries, in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "common/data/batch.h"
#include "operators/core/control_events.h"

namespace weir::taskmanager {

// No more rows will come. Barriers still do, so every task takes part in every checkpoint.
struct EndOfRows {};

using Event = std::variant<Batch, operators::Barrier, operators::Activity, EndOfRows>;

// Flow control, sent by the receiver of a channel. The sender may send until its total since the
// channel opened reaches `limit_rows`.
struct Credit {
  static constexpr int64_t kInitialWindowRows = 64;

  // Only batches cost credit. One that has only a watermark costs as much as a row.
  static int64_t CostOf(const Batch& batch) {
    return std::max<int64_t>(1, static_cast<int64_t>(batch.rows));
  }

  int64_t limit_rows = kInitialWindowRows;
  int64_t window_rows = kInitialWindowRows;  // The limit minus the rows consumed so far.
};

}  // namespace weir::taskmanager
