#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// Runs a plug-in's keyed process function. sdk/weir/process.h specifies it.
OpenedOperator OpenProcessOperator(const OperatorContext& context);

}  // namespace weir::operators
