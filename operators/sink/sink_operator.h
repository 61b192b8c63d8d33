#pragma once

#include <memory>

#include "operators/core/operator.h"

namespace weir::operators {

// Drives a sink connector: its rate limit, and its part in checkpoints.
absl::StatusOr<std::unique_ptr<Operator>> OpenSinkOperator(const OperatorContext& context);

}  // namespace weir::operators
