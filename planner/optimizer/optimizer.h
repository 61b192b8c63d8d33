#pragma once

#include <map>
#include <utility>

#include "planner/plan/relation.h"

namespace weir::planner {

// Turns the binder's logical plan into streaming operators, by the passes listed in optimizer.cc.
// Column pruning follows once all outputs are known: see column_pruning.h.
//
// It remembers what each pass made of each relation. So a view that several statements read stays
// one relation, and its operators run once.
class Optimizer {
 public:
  // Reports what cannot run on a stream. After an error the result is only partly optimized.
  RelationPtr Optimize(RelationPtr root) { return RunFrom(0, root); }

  // Reports the same errors for a view or statement that may never be part of a job. It skips the
  // query's last projections and filters, which raise none, and which its readers would rewrite.
  void Check(RelationPtr query);

  // For a pass that depends on streaming properties: what the later passes make of `relation`.
  RelationPtr Preview(RelationPtr relation) { return RunFrom(current_pass_ + 1, relation); }

  // A run of Projects and Filters, as one calculation over `input`.
  struct Merged {
    Calculation calculation;
    RelationPtr input = nullptr;
  };

  // The longest such run that ends at `relation` and can be merged. It may be empty.
  Merged Merge(RelationPtr relation);

 private:
  RelationPtr RunFrom(size_t first_pass, RelationPtr root);
  RelationPtr RunPass(RelationPtr root);

  size_t current_pass_ = 0;
  std::map<std::pair<size_t, RelationPtr>, RelationPtr> results_;  // By pass and its input.
  std::map<RelationPtr, Merged> long_runs_;  // So that Merge does not take quadratic time.
};

}  // namespace weir::planner
