#pragma once

#include <vector>

#include "planner/plan/plan_builder.h"

namespace weir::planner {

// Builds the aggregation of a GROUP BY, and rewrites expressions over its input to read its output.
class Grouping {
 public:
  // Each of the grouping `sets` lists indexes into `aggregate.keys`.
  Grouping(RelationPtr input, Relation::Aggregate aggregate,
           const std::vector<std::vector<int>>& sets, const PlanBuilder& builder);

  RelationPtr rows() const { return rows_; }
  proto::Expression aggregate(int index) const { return rows_->column(first_aggregate_ + index); }

  // Replaces the keys in `value` by columns of rows(). An input column outside any key is an error.
  // Placeholders are left alone.
  proto::Expression Regroup(const proto::Expression& value, const PlanBuilder& builder) const;

  // GROUPING(values): one bit for each value, set if the row's grouping set leaves it out.
  proto::Expression Flags(const Expressions& values, const PlanBuilder& builder) const;

 private:
  RelationPtr input_;
  Expressions keys_;  // Without duplicates.
  std::vector<ColumnSet> sets_;
  RelationPtr rows_ = nullptr;
  int first_aggregate_ = 0;
};

}  // namespace weir::planner
