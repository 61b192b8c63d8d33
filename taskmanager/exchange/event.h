// What flows along a channel, in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "common/base/ids.h"
#include "common/data/batch.h"

namespace weir {

// Everything before it is in checkpoint `id`, and nothing after it.
struct Barrier {
  CheckpointId id;
  CheckpointId base;  // The latest completed checkpoint, whose files this one may share.
  bool halt = false;  // Nothing is emitted after it, unless the checkpoint is aborted.
};

// Whether a sender's watermark holds others back.
//
// This is also the first event on every channel, and a task takes no row until it has heard it from
// all. Otherwise a sender that has nothing to read would hold the watermark back until its word
// arrived, and which rows are late would depend on that race.
enum class Activity : uint8_t {
  kActive,
  kIdle,     // Not for now.
  kByClock,  // Idle, with a watermark that the clock moves on.
  kEnded,    // Never again, as after the last watermark.
};

// No more rows will come. Barriers still do, so no checkpoint has to reckon with missing tasks.
struct EndOfRows {};

using Event = std::variant<Batch, Barrier, Activity, EndOfRows>;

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

}  // namespace weir
