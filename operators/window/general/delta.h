#pragma once

#include <memory>
#include <utility>

#include "expr/evaluator.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// The distance between two rows, for delta triggers and evictors.
class Delta {
 public:
  static absl::StatusOr<Delta> Compile(const proto::Delta& spec) {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<expr::Evaluator> evaluator,
                          expr::Evaluator::Compile(spec.expression()));
    return Delta(std::move(evaluator), spec.threshold());
  }

  double threshold() const { return threshold_; }

  // From each of `old_rows` to row `row` of `batch`. A distance may be null.
  absl::StatusOr<ColumnPtr> Measure(Batch old_rows, const Batch& batch, uint32_t row) const {
    const RowList repeated(old_rows.rows, row);
    for (const ColumnPtr& column : batch.columns) {
      old_rows.columns.push_back(Share(column->Take(repeated)));
    }
    return evaluator_->Evaluate(old_rows);
  }

 private:
  Delta(std::unique_ptr<expr::Evaluator> evaluator, double threshold)
      : evaluator_(std::move(evaluator)), threshold_(threshold) {}

  std::unique_ptr<expr::Evaluator> evaluator_;
  double threshold_;
};

}  // namespace weir::operators
