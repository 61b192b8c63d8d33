// The optimizer's passes, each in the file of its name. A pass is called for every relation of a
// plan, after the same pass has rewritten its inputs. It returns a replacement, or null for none.
// The relation that it is given is a temporary copy.
#pragma once

#include "planner/optimizer/optimizer.h"
#include "planner/plan/plan_builder.h"

namespace weir::planner {

// Views can be stacked without nesting in the text, and some passes recurse.
inline constexpr int kMaxPlanDepth = 200;

RelationPtr FuseWindowAggregation(const Relation& relation, Optimizer& optimizer);
RelationPtr PushDownFilters(const Relation& relation, Optimizer& optimizer);
RelationPtr ChooseOperators(const Relation& relation, Optimizer& optimizer);
RelationPtr MergeProjections(const Relation& relation, Optimizer& optimizer);

}  // namespace weir::planner
