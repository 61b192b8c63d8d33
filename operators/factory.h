#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// The operator for any node but a source, with its state restored.
OpenedOperator OpenDownstreamOperator(const OperatorContext& context);

}  // namespace weir::operators
