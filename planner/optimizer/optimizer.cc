#include "planner/optimizer/optimizer.h"

#include <array>

#include "planner/optimizer/passes.h"

namespace weir::planner {
namespace {

// The passes decide which operators a job has, and so what its savepoints hold. A change here that
// alters the plan of an existing job keeps that job from resuming.
constexpr std::array kPasses = {
    // GROUP BY window_start, window_end over a window table function becomes one aggregation.
    &FuseWindowAggregation,
    // Conditions move toward the sources, into joins, and into ROW_NUMBER as its bounds.
    &PushDownFilters,
    // Each logical operation becomes a streaming operator: a regular, interval, window or temporal
    // join, a Top-N or deduplication, a window or group aggregation, a sink's materializer.
    &ChooseOperators,
    // Adjacent projections and filters become one calculation.
    &MergeProjections,
};

}  // namespace

void Optimizer::Check(RelationPtr query) {
  while (query->is_project_or_filter()) query = query->inputs[0];
  Optimize(query);
}

RelationPtr Optimizer::RunFrom(size_t first_pass, RelationPtr root) {
  const size_t calling_pass = current_pass_;
  for (current_pass_ = first_pass; current_pass_ < kPasses.size(); ++current_pass_) {
    root = RunPass(root);
  }
  current_pass_ = calling_pass;
  return root;
}

RelationPtr Optimizer::RunPass(RelationPtr root) {
  const Diagnostics& diagnostics = root->provenance.session.diagnostics();
  const size_t pass = current_pass_;
  const auto is_new = [&](RelationPtr each) { return results_.try_emplace({pass, each}).second; };
  for (const RelationPtr original : InputsFirst(root, is_new)) {
    if (!diagnostics.ok()) break;
    Relation relation = *original;
    for (RelationPtr& input : relation.inputs) input = results_.at({pass, input});
    RelationPtr result = kPasses[pass](relation, *this);
    if (result == nullptr) {
      result = relation.inputs == original->inputs
                   ? original
                   : PlanBuilder(original->provenance).Add(std::move(relation));
    }
    results_[{pass, original}] = result;
  }
  return diagnostics.ok() ? results_.at({pass, root}) : root;
}

}  // namespace weir::planner
