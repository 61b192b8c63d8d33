// Merges each run of Projects and Filters into as few Calculations as possible.

#include <ranges>
#include <utility>

#include "planner/optimizer/passes.h"

namespace weir::planner {
namespace {

// What a Project or Filter computes.
Calculation CalculationOf(const Relation& relation) {
  if (const auto* project = relation.as<Relation::Project>()) return {.select = project->select};
  return {relation.as<Relation::Filter>()->conditions, relation.all_columns()};
}

}  // namespace

Optimizer::Merged Optimizer::Merge(RelationPtr relation) {
  std::vector<RelationPtr> run;
  RelationPtr below = relation;
  for (; below->is_project_or_filter() && !long_runs_.contains(below); below = below->inputs[0]) {
    run.push_back(below);
  }
  Merged merged = long_runs_.contains(below) ? long_runs_.at(below)
                                             : Merged{{.select = below->all_columns()}, below};
  for (const RelationPtr each : std::views::reverse(run)) {
    Calculation own = CalculationOf(*each);
    std::optional<Calculation> both = MergeCalculations(merged.calculation, own);
    merged =
        both ? Merged{*std::move(both), merged.input} : Merged{std::move(own), each->inputs[0]};
  }
  constexpr size_t kLongRun = 8;
  if (run.size() >= kLongRun) long_runs_[relation] = merged;
  return merged;
}

RelationPtr MergeProjections(const Relation& relation, Optimizer& /*optimizer*/) {
  Relation result = relation;
  if (relation.is_project_or_filter()) {
    Calculation calculation = CalculationOf(relation);
    const auto* below = relation.inputs[0]->as<Calculation>();
    if (auto both = below != nullptr ? MergeCalculations(*below, calculation) : std::nullopt) {
      calculation = *std::move(both);
      result.inputs = relation.inputs[0]->inputs;
    }
    result.operation = std::move(calculation);
  }
  // The plan now has its final depth.
  const PlanBuilder builder(relation.provenance);
  const RelationPtr merged = builder.Add(std::move(result));
  if (merged->depth > kMaxPlanDepth && merged->as<Relation::Output>() == nullptr) {
    builder.Refuse("a plan is at most {} steps deep", kMaxPlanDepth);
  }
  return merged;
}

}  // namespace weir::planner
