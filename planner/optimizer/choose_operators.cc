#include "planner/optimizer/choose_operators.h"

#include <algorithm>
#include <span>
#include <utility>

#include "expr/determinism.h"

namespace weir::planner {
namespace {

// Whether an operator could compute one value for a row, and another for the row's retraction.
bool HasUnrepeatableValues(const Relation& relation) {
  proto::Node spec = relation.as<Relation::Operator>()->spec;
  // A temporal join turns the updates of its right side into versions, and retracts none of them.
  const size_t sides = spec.join().has_temporal() ? 1 : relation.inputs.size();
  if (std::ranges::none_of(std::span(relation.inputs).first(sides), &Relation::is_updating)) {
    return false;
  }
  bool repeatable = true;
  VisitExpressions(
      spec, [&](const proto::Expression& each) { repeatable &= expr::IsDeterministic(each); });
  return !repeatable;
}

void CheckChanges(const Relation& relation, const PlanBuilder& builder) {
  if (!relation.is_updating() && relation.inputs[0]->is_updating()) {
    builder.Refuse("this operator needs an append-only input, but its input is updated by {}",
                   relation.inputs[0]->updated_by);
  }
  if (HasUnrepeatableValues(relation)) {
    builder.Refuse(
        "a value such as NOW() or RAND() cannot stand in an aggregate, ON or UNNEST over rows that "
        "are updated, since it would differ when a row is retracted; make it a column of a "
        "subquery");
  }
}

// Some rules end with a projection over their operator, which filter pushdown could not see. This
// moves the filter below it.
RelationPtr FilterOperator(RelationPtr input, const Expressions& conditions,
                           const PlanBuilder& builder) {
  const auto* project = input->as<Relation::Project>();
  if (project != nullptr && input->inputs[0]->as<Relation::Operator>() != nullptr) {
    if (auto both =
            MergeCalculations({.select = project->select}, {conditions, input->all_columns()})) {
      return builder.ProjectAs(builder.Filter(input->inputs[0], both->where), project->select,
                               input->columns);
    }
  }
  return builder.Filter(input, conditions);
}

}  // namespace

RelationPtr AddOperator(Relation relation, const PlanBuilder& builder) {
  CheckChanges(relation, builder);
  return builder.Add(std::move(relation));
}

RelationPtr ChooseOperators(const Relation& relation, Optimizer& /*optimizer*/) {
  if (relation.inputs.empty()) return nullptr;
  const PlanBuilder builder(relation.provenance);
  const RelationPtr input = relation.inputs[0];
  if (const auto* join = relation.as<Relation::Join>()) {
    return ChooseJoin(*join, input, relation.inputs[1], builder);
  }
  if (relation.as<Relation::VersionedTable>() != nullptr) return ReadVersions(input, builder);
  if (const auto* over = relation.as<Relation::Over>()) return ChooseOver(*over, input, builder);
  if (const auto* number = relation.as<Relation::RowNumber>()) {
    return ChooseRank(*number, input, builder);
  }
  if (const auto* windows = relation.as<Relation::Windows>()) {
    return AssignWindows(*windows, input, builder);
  }
  if (const auto* aggregate = relation.as<Relation::Aggregate>()) {
    return ChooseAggregation(*aggregate, input, builder);
  }
  if (const auto* output = relation.as<Relation::Output>()) {
    return ChooseMaterializer(*output, input, builder);
  }

  // The rest need no choice. They are built again, to take on their inputs' properties.
  if (const auto* project = relation.as<Relation::Project>()) {
    return builder.Project(input, project->select, relation.names());
  }
  if (const auto* filter = relation.as<Relation::Filter>()) {
    return FilterOperator(input, filter->conditions, builder);
  }
  if (relation.as<Relation::Union>() != nullptr) return builder.Union(relation.inputs);
  if (const auto* op = relation.as<Relation::Operator>(); op != nullptr && op->spec.has_unnest()) {
    const RelationPtr unnested = builder.Unnest(input, op->spec.unnest());
    CheckChanges(*unnested, builder);
    return unnested;
  }
  return nullptr;
}

}  // namespace weir::planner
