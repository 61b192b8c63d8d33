#pragma once

#include <memory>

#include "operators/core/operator.h"

namespace weir::operators {

// Runs a plug-in's keyed process function. sdk/weir/process.h says what it means.
absl::StatusOr<std::unique_ptr<Operator>> OpenProcessOperator(const OperatorContext& context);

}  // namespace weir::operators
