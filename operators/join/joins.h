// The four kinds of join.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenRegularJoin(const OperatorContext& context);
OpenedOperator OpenIntervalJoin(const OperatorContext& context);
OpenedOperator OpenWindowJoin(const OperatorContext& context);
OpenedOperator OpenTemporalJoin(const OperatorContext& context);

}  // namespace weir::operators
