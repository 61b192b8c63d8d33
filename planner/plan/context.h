#pragma once

#include <deque>
#include <utility>

#include "common/options/diagnostics.h"
#include "planner/catalog/plugin_catalog.h"
#include "planner/plan/relation.h"

namespace weir::planner {

// What all stages share while they plan one job.
class PlanContext {
 public:
  // Relative paths start from `folder`. The references must outlive this.
  PlanContext(Diagnostics& diagnostics, const PlanOptions& options, std::string folder = "")
      : diagnostics_(diagnostics), plugins_(std::move(folder), options, diagnostics) {}

  Diagnostics& diagnostics() const { return diagnostics_; }
  PluginCatalog& plugins() { return plugins_; }

  // Counts `bytes` toward a limit on the size of the whole plan. The limit on the job's text is not
  // enough, because views and aliases let a short text stand for a huge plan.
  void Spend(size_t place, size_t bytes) {
    spent_bytes_ += bytes;
    if (spent_bytes_ <= kMostBytes) return;
    diagnostics_.Refuse(place, "the job's expressions are over 2 MiB when written out in full");
  }

  RelationPtr Keep(Relation relation) { return &relations_.emplace_back(std::move(relation)); }

 private:
  static constexpr size_t kMostBytes = size_t{2} << 20;

  Diagnostics& diagnostics_;
  PluginCatalog plugins_;
  std::deque<Relation> relations_;
  size_t spent_bytes_ = 0;
};

}  // namespace weir::planner
