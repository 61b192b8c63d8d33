// UNNEST.
// The messages in proto/graph.proto specify the behavior.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenUnnest(const OperatorContext& context);

}  // namespace weir::operators
