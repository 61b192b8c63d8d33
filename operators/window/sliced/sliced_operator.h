#pragma once

#include <memory>

#include "operators/core/operator.h"

namespace weir::operators {

// Tumbling and sliding event-time windows that fire once; see CanSlice. A row is summed up into
// the one slice that holds it, however many windows share that slice, and a batch is taken in
// passes over its columns.
absl::StatusOr<std::unique_ptr<Operator>> OpenSlicedOperator(const OperatorContext& context);

}  // namespace weir::operators
