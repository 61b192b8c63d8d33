#pragma once

#include <memory>

#include "connectors/sink.h"

namespace weir::connectors {

// Prints rows as they come, so a restart may print some again. Lines from the subtasks of one
// process never mix, and a header comes once. A tableau is closed if all its subtasks are in this
// process. `descriptor` stays the caller's.
//
// A closed pipe is a permanent failure, in a process that ignores SIGPIPE.
absl::StatusOr<std::unique_ptr<SinkWriter>> OpenStdoutSink(const SinkContext& context,
                                                           int descriptor);

}  // namespace weir::connectors
