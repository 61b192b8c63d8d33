#pragma once

#include <memory>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir::proto {
class Expression;
}  // namespace weir::proto

namespace weir::expr {

// Computes a checked expression for a whole batch at a time, with Flink SQL's meaning.
// One thread at a time may use it.
class Evaluator {
 public:
  // Returns InvalidArgument for a function that this release does not have.
  static absl::StatusOr<std::unique_ptr<Evaluator>> Compile(const proto::Expression& expression);

  virtual ~Evaluator() = default;

  // A value for each row of `batch`, which has at least one. A bare column is shared, not copied.
  // Returns InvalidArgument where SQL raises an error, as for an overflow or a division by zero,
  // and only if a row reaches the part that raises it.
  virtual absl::StatusOr<ColumnPtr> Evaluate(const Batch& batch) const = 0;
};

// The rows of a boolean column that are true, in order.
RowList TrueRows(const Column& truths);

}  // namespace weir::expr
