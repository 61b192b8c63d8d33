// The events that travel between rows and that operators take part in.
#pragma once

#include <cstdint>

#include "common/base/ids.h"

namespace weir::operators {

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

}  // namespace weir::operators
