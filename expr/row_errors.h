#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "expr/evaluator.h"

namespace weir::expr {

// Why an expression failed, by row.
using RowErrors = std::map<uint32_t, std::string>;

// Like Evaluator::Evaluate, but a row that raises a SQL error gets a null of `type`, and an entry
// in `errors` unless it has one. Other failures, such as a plug-in's, are returned. If `skipped` is
// false, evaluation stops at the first row that fails.
absl::StatusOr<ColumnPtr> EvaluateOrNull(const Evaluator& evaluator, const Type& type,
                                         const Batch& batch, bool skipped, RowErrors& errors);

}  // namespace weir::expr
