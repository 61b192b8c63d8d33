#include "planner/optimizer/column_pruning.h"

#include <algorithm>
#include <ranges>

#include "common/graph/topology.h"

namespace weir::planner {

RequiredColumns::RequiredColumns(const std::vector<RelationPtr>& outputs) {
  const auto is_new = [this](RelationPtr each) { return columns_.try_emplace(each).second; };
  for (const RelationPtr output : outputs) {
    for (const RelationPtr relation : InputsFirst(output, is_new)) {
      order_.push_back(relation);
      if (const auto* late = relation->as<Relation::LateRows>())
        late_widths_[late->table] = relation->width();
    }
    for (int column = 0; column < output->width(); ++column) columns_[output].insert(column);
  }
  for (const RelationPtr relation : std::views::reverse(order_)) Propagate(*relation);
}

void RequiredColumns::Propagate(const Relation& relation) {
  const ColumnSet& own = of(relation);
  const auto* calculation = relation.as<Calculation>();
  const auto* op = IsRedundant(relation) ? nullptr : relation.as<Relation::Operator>();
  for (int side = 0; side < std::ssize(relation.inputs); ++side) {
    const RelationPtr input = relation.inputs[side];
    if (needs_exact_retractions_.contains(&relation) || (op != nullptr && IsKeyed(op->spec)) ||
        (calculation != nullptr && !calculation->where.empty())) {
      needs_exact_retractions_.insert(input);
    }
    if (FeedsSubquery(relation) || (op != nullptr && op->joins_subquery && side == 1)) {
      in_subquery_.insert(input);
    }
    ColumnSet& below = columns_[input];
    if (calculation != nullptr) {
      for (const proto::Expression& condition : calculation->where) AddColumnsOf(condition, below);
      for (const int column : own) AddColumnsOf(calculation->select[column], below);
    } else if (op != nullptr) {
      below.merge(OfInput(relation, side));
      for (const proto::Expression& key : op->sides[side].keys) AddColumnsOf(key, below);
      for (const proto::Expression& value : op->order) AddColumnsOf(value, below);
      if (const auto& time = op->sides[side].time) AddColumnsOf(*time, below);
    } else if (relation.as<Relation::BadRows>() == nullptr) {
      below.insert(own.begin(), own.end());
    }
  }
}

ColumnSet RequiredColumns::OfInput(const Relation& relation, int side) const {
  const Relation::Operator& operation = *relation.as<Relation::Operator>();
  ColumnSet of_all = operation.aggregates() ? ColumnSet() : of(relation);
  for (int column = 0; operation.unrepeated && column < relation.width(); ++column) {
    of_all.insert(column);
  }
  proto::Node spec = operation.spec;
  VisitExpressions(spec, [&](proto::Expression& each) { AddColumnsOf(each, of_all); });
  if (const auto late = late_widths_.find(operation.table); late != late_widths_.end()) {
    for (int i = 0; i < late->second; ++i) of_all.insert(operation.table_columns + i);
  }
  const int begin = side == 0 ? 0 : relation.inputs[0]->width();
  ColumnSet columns;
  for (const int column : of_all) {
    if (column >= begin && column < begin + relation.inputs[side]->width()) {
      columns.insert(column - begin);
    }
  }
  return columns;
}

bool RequiredColumns::IsRedundant(const Relation& relation) const {
  const auto* operation = relation.as<Relation::Operator>();
  return operation != nullptr && operation->unrepeated && !relation.key &&
         !needs_exact_retractions_.contains(&relation) &&
         std::ranges::none_of(*operation->unrepeated,
                              [&](int column) { return of(relation).contains(column); });
}

std::vector<RelationPtr> RequiredColumns::WindowsOver(const std::string& table) const {
  std::vector<RelationPtr> windows;
  for (const RelationPtr relation : order_) {
    const auto* op = relation->as<Relation::Operator>();
    if (op != nullptr && op->table == table) windows.push_back(relation);
  }
  return windows;
}

}  // namespace weir::planner
