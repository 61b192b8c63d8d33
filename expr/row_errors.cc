#include "expr/row_errors.h"

#include <utility>

#include "expr/kernel.h"

namespace weir::expr {

absl::StatusOr<ColumnPtr> EvaluateOrNull(const Evaluator& evaluator, const Type& type,
                                         const Batch& batch, bool skipped, RowErrors& errors) {
  absl::StatusOr<ColumnPtr> all = evaluator.Evaluate(batch);
  if (!absl::IsInvalidArgument(all.status())) return all;

  const Batch rows{.rows = batch.rows, .columns = batch.columns};
  Column values(type);
  for (uint32_t row = 0; row < batch.rows; ++row) {
    const absl::StatusOr<ColumnPtr> value = evaluator.Evaluate(rows.Take({&row, 1}));
    if (value.ok()) {
      values.AppendFrom(**value, 0);
    } else if (absl::IsInvalidArgument(value.status())) {
      values.AppendNull();
      errors.try_emplace(row, MessageOf(value.status()));
      if (!skipped) break;
    } else {
      return value.status();
    }
    if (values.memory_bytes() > kMaxTextBytes) return TooMuchText();
  }
  while (values.size() < batch.rows) values.AppendNull();
  return Share(std::move(values));
}

}  // namespace weir::expr
