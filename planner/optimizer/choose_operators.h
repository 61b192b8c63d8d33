// The rules of the ChooseOperators pass. They are one pass because each depends on the others'
// results: an interval join needs time attributes, which a deduplication keeps and a Top-N loses.
//
// Each rule gets inputs whose streaming properties are known, and derives those of its result.
#pragma once

#include <optional>

#include "planner/optimizer/passes.h"

namespace weir::planner {

// In joins.cc.
RelationPtr ReadVersions(RelationPtr relation, const PlanBuilder& builder);
RelationPtr ChooseJoin(const Relation::Join& logical, RelationPtr left, RelationPtr right,
                       const PlanBuilder& builder);

// In top_n.cc.
RelationPtr ChooseOver(const Relation::Over& over, RelationPtr input, const PlanBuilder& builder);
RelationPtr ChooseRank(const Relation::RowNumber& number, RelationPtr input,
                       const PlanBuilder& builder);

// In windows.cc.
RelationPtr AssignWindows(const Relation::Windows& logical, RelationPtr input,
                          const PlanBuilder& builder);
RelationPtr ChooseAggregation(const Relation::Aggregate& logical, RelationPtr input,
                              const PlanBuilder& builder);

// In sinks.cc. Checks that the output accepts the input's changes, and adds a materializer where
// the changes do not follow the output's primary key.
RelationPtr ChooseMaterializer(Relation::Output output, RelationPtr input,
                               const PlanBuilder& builder);

// Adds an Operator, after checking that it can process its input's changes.
RelationPtr AddOperator(Relation relation, const PlanBuilder& builder);

// Checks that `input` can be windowed, and notes whether the windows are in processing time.
Relation::Windows ResolveWindowTime(Relation::Windows windows, const Relation& input,
                                    const PlanBuilder& builder);

// The window_end among `values`, if they include both bounds of an event-time window of `relation`.
std::optional<proto::Expression> WindowEndAmong(const Expressions& values,
                                                const Relation& relation);
proto::Expression LastMillisecond(const proto::Expression& end, const PlanBuilder& builder);

}  // namespace weir::planner
