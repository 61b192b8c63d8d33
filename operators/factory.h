#pragma once

#include <memory>

#include "operators/core/operator.h"

namespace weir::operators {

// The operator for any node but a source, with its state restored.
absl::StatusOr<std::unique_ptr<Operator>> OpenDownstreamOperator(const OperatorContext& context);

}  // namespace weir::operators
