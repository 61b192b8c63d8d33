#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "expr/evaluator.h"

namespace weir::expr {

// Why an expression failed, by row.
using RowErrors = std::map<uint32_t, std::string>;

// Evaluator::Evaluate, but a row on which SQL raises an error gets a null of `type`, and an entry
// in `errors` unless it has one. Any other failure, such as a plug-in's, is returned. Unless a
// failed row may be `skipped`, the first is the last to be tried.
absl::StatusOr<ColumnPtr> EvaluateOrNull(const Evaluator& evaluator, const Type& type,
                                         const Batch& batch, bool skipped, RowErrors& errors);

}  // namespace weir::expr
