#pragma once

#include "proto/graph.pb.h"

namespace weir::expr {

// True if the sliced operator gives `window` the same results as the general one: tumbling, sliding
// or cumulative event time in UTC, fired once at its end, with fixed-width aggregates or distinct
// counts.
bool CanSlice(const proto::Window& window);

}  // namespace weir::expr
