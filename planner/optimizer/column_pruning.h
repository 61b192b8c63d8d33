#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "planner/plan/relation.h"

namespace weir::planner {

// Column pruning, the optimizer's last pass. It finds the columns of each relation that the job's
// outputs require, and the physical planner leaves out the others. It runs once for the whole job,
// because a shared relation must have the columns of all its readers.
class RequiredColumns {
 public:
  explicit RequiredColumns(const std::vector<RelationPtr>& outputs);

  // The outputs and all that they read, each after its inputs.
  const std::vector<RelationPtr>& order() const { return order_; }
  const ColumnSet& of(const Relation& relation) const { return columns_.at(&relation); }

  // What an Operator requires of one input, apart from the columns in its keys and its time.
  ColumnSet OfInput(const Relation& relation, int side) const;

  // Whether `relation` is a Normalize that can be dropped. That is so for a table without a primary
  // key whose changes only get copied to a sink.
  bool IsRedundant(const Relation& relation) const;

  bool FeedsSubquery(const Relation& relation) const { return in_subquery_.contains(&relation); }

  // The window aggregations directly over a table, and whether the job reads TABLE.late.
  std::vector<RelationPtr> WindowsOver(const std::string& table) const;
  bool ReadsLate(const std::string& table) const { return late_widths_.contains(table); }

 private:
  void Propagate(const Relation& relation);

  std::vector<RelationPtr> order_;
  std::map<RelationPtr, ColumnSet> columns_;
  std::set<RelationPtr> needs_exact_retractions_;  // A stateful operator or a filter follows.
  std::set<RelationPtr> in_subquery_;
  std::map<std::string, int> late_widths_;  // The number of columns of TABLE.late, by table.
};

}  // namespace weir::planner
