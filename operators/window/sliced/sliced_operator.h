#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// Runs the windows that CanSlice accepts. Each row is aggregated into just one slice, however many
// windows share that slice, and batches are processed a column at a time.
OpenedOperator OpenSlicedOperator(const OperatorContext& context);

}  // namespace weir::operators
