// Top-N and deduplication.
// The messages in proto/graph.proto specify the behavior.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenRank(const OperatorContext& context);
OpenedOperator OpenDeduplicate(const OperatorContext& context);

}  // namespace weir::operators
