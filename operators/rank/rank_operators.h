// Top-N and deduplication.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenRank(const OperatorContext& context);
OpenedOperator OpenDeduplicate(const OperatorContext& context);

}  // namespace weir::operators
