#pragma once

#include <memory>

#include "operators/core/operator.h"

namespace weir::operators {

// `where` and `select`. Rows keep their event times, and those that are dropped still move the
// watermark.
absl::StatusOr<std::unique_ptr<Operator>> OpenCalcOperator(const OperatorContext& context);

}  // namespace weir::operators
