#pragma once

#include <string>
#include <vector>

#include "planner/optimizer/rewriter.h"

namespace weir::planner {

// The rows of GROUP BY, and what becomes of expressions over its input.
class Grouping {
 public:
  // Each of `sets` lists indexes into `keys`.
  Grouping(const RelationPtr& input, const Expressions& keys,
           const std::vector<std::vector<int>>& sets, const Algebra::Aggregates& aggregates,
           const Algebra& algebra);

  const RelationPtr& rows() const { return rows_; }
  proto::Expression aggregate(int index) const { return rows_->column(first_aggregate_ + index); }

  // `value` with the keys in it turned into columns of rows(). A column of the input that is in no
  // key is refused, and any further one is left alone.
  proto::Expression Regroup(const proto::Expression& value, const Algebra& algebra) const;

  // GROUPING(values): a bit for each, which is set where a row is not grouped by it.
  proto::Expression Flags(const Expressions& values, const Algebra& algebra) const;

 private:
  RelationPtr input_;
  Expressions keys_;  // Each once.
  std::vector<ColumnSet> sets_;
  RelationPtr rows_;
  int first_aggregate_ = 0;
};

}  // namespace weir::planner
