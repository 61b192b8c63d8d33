#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

// `where` and `select`. Rows keep their event times, and those that are dropped still move the
// watermark.
OpenedOperator OpenCalcOperator(const OperatorContext& context);

OpenedOperator OpenUnnest(const OperatorContext& context);

}  // namespace weir::operators
