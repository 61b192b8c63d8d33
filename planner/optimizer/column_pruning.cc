#include "planner/optimizer/column_pruning.h"

#include <ranges>

#include "common/graph/topology.h"

namespace weir::planner {

Needs::Needs(const std::vector<RelationPtr>& roots) {
  for (const RelationPtr& root : roots) {
    Visit(*root);
    for (int column = 0; column < root->width(); ++column) columns_[root.get()].insert(column);
  }
  for (const Relation* relation : std::views::reverse(order_)) Propagate(*relation);
}

void Needs::Visit(const Relation& relation) {
  if (!columns_.try_emplace(&relation).second) return;
  if (const auto* late = relation.as<Relation::LateRows>()) late_[late->table] = relation.width();
  for (const RelationPtr& input : relation.inputs) Visit(*input);
  order_.push_back(&relation);
}

void Needs::Propagate(const Relation& relation) {
  const ColumnSet& own = of(relation);
  const auto* calculation = relation.as<Calculation>();
  const auto* step = LeavesOut(relation) ? nullptr : relation.as<Relation::Step>();
  for (int side = 0; side < std::ssize(relation.inputs); ++side) {
    const Relation* input = relation.inputs[side].get();
    if (matched_.contains(&relation) || (step != nullptr && IsKeyed(step->spec)) ||
        (calculation != nullptr && !calculation->where.empty())) {
      matched_.insert(input);
    }
    if (FeedsSubquery(relation) || (step != nullptr && step->joins_subquery && side == 1)) {
      in_subquery_.insert(input);
    }
    ColumnSet& below = columns_[input];
    if (calculation != nullptr) {
      for (const proto::Expression& condition : calculation->where) AddColumnsOf(condition, below);
      for (const int column : own) AddColumnsOf(calculation->select[column], below);
    } else if (step != nullptr) {
      below.merge(OfInput(relation, side));
      for (const proto::Expression& key : step->sides[side].keys) AddColumnsOf(key, below);
      for (const proto::Expression& value : step->order) AddColumnsOf(value, below);
      if (const auto& time = step->sides[side].time) AddColumnsOf(*time, below);
    } else if (relation.as<Relation::BadRows>() == nullptr) {
      below.insert(own.begin(), own.end());
    }
  }
}

ColumnSet Needs::OfInput(const Relation& step, int side) const {
  const Relation::Step& operation = *step.as<Relation::Step>();
  ColumnSet of_all = operation.aggregates() ? ColumnSet() : of(step);
  for (int column = 0; operation.unrepeated && column < step.width(); ++column) {
    of_all.insert(column);
  }
  proto::Node spec = operation.spec;
  VisitExpressions(spec, [&](proto::Expression& each) { AddColumnsOf(each, of_all); });
  if (const auto late = late_.find(operation.table); late != late_.end()) {
    for (int i = 0; i < late->second; ++i) of_all.insert(operation.table_columns + i);
  }
  const int begin = side == 0 ? 0 : step.inputs[0]->width();
  ColumnSet columns;
  for (const int column : of_all) {
    if (column >= begin && column < begin + step.inputs[side]->width()) {
      columns.insert(column - begin);
    }
  }
  return columns;
}

bool Needs::LeavesOut(const Relation& step) const {
  const auto* operation = step.as<Relation::Step>();
  return operation != nullptr && operation->unrepeated && !step.key && !matched_.contains(&step) &&
         std::ranges::none_of(*operation->unrepeated,
                              [&](int column) { return of(step).contains(column); });
}

std::vector<const Relation*> Needs::WindowsOver(const std::string& table) const {
  std::vector<const Relation*> windows;
  for (const Relation* relation : order_) {
    const auto* step = relation->as<Relation::Step>();
    if (step != nullptr && step->table == table) windows.push_back(relation);
  }
  return windows;
}

}  // namespace weir::planner
