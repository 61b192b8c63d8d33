#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// Drives a sink connector: its rate limit, and its part in checkpoints.
OpenedOperator OpenSinkOperator(const OperatorContext& context);

}  // namespace weir::operators
