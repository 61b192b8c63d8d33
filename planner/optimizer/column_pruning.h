#pragma once

#include <map>
#include <string>
#include <vector>

#include "planner/plan/relation.h"

namespace weir::planner {

// Which columns of each relation are needed to compute all the columns of some.
class Needs {
 public:
  explicit Needs(const std::vector<RelationPtr>& roots);

  // All that lead to the roots, each after its inputs.
  const std::vector<const Relation*>& order() const { return order_; }
  const ColumnSet& of(const Relation& relation) const { return columns_.at(&relation); }

  // Those that a Step needs of one input, not counting what its keys and its time are made of.
  ColumnSet OfInput(const Relation& step, int side) const;

  // Whether `step` is the Normalize of a table without a key, whose changes are only copied.
  bool LeavesOut(const Relation& step) const;

  bool FeedsSubquery(const Relation& relation) const { return in_subquery_.contains(&relation); }

  // The window aggregations straight over a table, and whether its late rows are read.
  std::vector<const Relation*> WindowsOver(const std::string& table) const;
  bool ReadsLate(const std::string& table) const { return late_.contains(table); }

 private:
  void Visit(const Relation& relation);
  void Propagate(const Relation& relation);

  std::vector<const Relation*> order_;
  std::map<const Relation*, ColumnSet> columns_;
  std::set<const Relation*> matched_;  // State or a filter follows, so retractions must be exact.
  std::set<const Relation*> in_subquery_;
  std::map<std::string, int> late_;  // The number of columns, by table.
};

}  // namespace weir::planner
