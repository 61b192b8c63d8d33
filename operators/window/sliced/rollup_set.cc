#include "operators/window/sliced/rollup_set.h"

#include <utility>

namespace weir::operators {

// For each key group with rows in the window, the logs with blocks that its rollup lacks.
RollupSet::LogsByGroup RollupSet::FindEntering(Span window) {
  LogsByGroup entering;
  for (const auto& [group, rollup] : kept_) entering[group];
  for (SliceStore::Slice* slice : slices_.TakeFresh(window.end)) {
    for (auto& [group, log] : slice->logs) {
      if (!discarded_.contains(group)) entering[group].push_back(&log);
    }
  }
  if (discarded_.empty()) return entering;
  for (auto& [start, slice] : slices_.slices()) {
    if (start >= window.end) break;
    for (auto& [group, log] : slice.logs) {
      if (!discarded_.contains(group)) continue;
      log.rolled_up = 0;
      entering[group].push_back(&log);
    }
  }
  discarded_.clear();
  return entering;
}

absl::Status RollupSet::RollUp(SliceStore::Log& log, Rollup& rollup) {
  SliceStore::Seal(log);
  for (; log.rolled_up < log.blocks.size(); ++log.rolled_up) {
    WEIR_ASSIGN_OR_RETURN(Block block, slices_.Read(log, log.rolled_up));
    WEIR_RETURN_IF_ERROR(rollup.Add(log.slice_start, std::move(block)));
  }
  return absl::OkStatus();
}

absl::Status RollupSet::Slide(Span window, int64_t next_start, size_t limit_bytes,
                              const Visitor& visit) {
  for (const auto& [group, logs] : FindEntering(window)) {
    std::unique_ptr<Rollup>& rollup = kept_[group];
    if (rollup) {
      memory_bytes_ -= rollup->memory_bytes();
    } else {
      rollup = std::make_unique<Rollup>(layout_);
    }
    for (SliceStore::Log* log : logs) WEIR_RETURN_IF_ERROR(RollUp(*log, *rollup));
    WEIR_RETURN_IF_ERROR(visit(group, *rollup));
    rollup->DropBefore(next_start);
    if (!rollup->mostly_stale() && memory_bytes_ + rollup->memory_bytes() <= limit_bytes) {
      memory_bytes_ += rollup->memory_bytes();
      continue;
    }
    if (!rollup->empty()) discarded_.insert(group);
    kept_.erase(group);
  }
  return absl::OkStatus();
}

void RollupSet::ShrinkTo(size_t limit_bytes) {
  while (memory_bytes_ > limit_bytes) {
    const auto last = kept_.extract(std::prev(kept_.end()));
    memory_bytes_ -= last.mapped()->memory_bytes();
    discarded_.insert(last.key());
  }
}

}  // namespace weir::operators
