// GROUP BY, OVER, and the local aggregation before an exchange.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenGroupAggregate(const OperatorContext& context);
OpenedOperator OpenOver(const OperatorContext& context);
OpenedOperator OpenPreAggregate(const OperatorContext& context);

}  // namespace weir::operators
