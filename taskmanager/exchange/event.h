// What flows along a channel, in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "common/data/batch.h"
#include "operators/core/control_events.h"

namespace weir::taskmanager {

// No more rows will come. Barriers still do, so no checkpoint has to reckon with missing tasks.
struct EndOfRows {};

using Event = std::variant<Batch, operators::Barrier, operators::Activity, EndOfRows>;

// Flows against a channel: its sender may go on until it has sent `limit_rows` in all.
struct Credit {
  static constexpr int64_t kFirstWindowRows = 64;

  // Only batches cost credit, and a bare watermark costs as much as a row.
  static int64_t CostOf(const Batch& batch) {
    return std::max<int64_t>(1, static_cast<int64_t>(batch.rows));
  }

  int64_t limit_rows = kFirstWindowRows;
  int64_t window_rows = kFirstWindowRows;  // How far the limit is ahead of what has been taken.
};

}  // namespace weir::taskmanager
