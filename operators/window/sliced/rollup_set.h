#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "operators/window/sliced/rollup.h"
#include "operators/window/sliced/slice_store.h"
#include "operators/window/span.h"

namespace weir::operators {

// Slides a window over the slices, with a Rollup for each key group while memory allows. A group
// whose rollup is not kept merges all its slices for each window.
class RollupSet {
 public:
  using Visitor = std::function<absl::Status(int key_group, Rollup& rollup)>;

  RollupSet(const CellLayout& layout, SliceStore& slices) : layout_(layout), slices_(slices) {}

  size_t memory_bytes() const { return memory_bytes_; }

  // Visits the totals of `window` in key group order, then drops the slices before `next_start`.
  // Windows must come in order, and no slice may start before `window`.
  absl::Status Slide(Span window, int64_t next_start, size_t limit_bytes, const Visitor& visit);

  void ShrinkTo(size_t limit_bytes);

 private:
  using LogsByGroup = std::map<int, std::vector<SliceStore::Log*>>;

  LogsByGroup FindEntering(Span window);
  absl::Status RollUp(SliceStore::Log& log, Rollup& rollup);

  const CellLayout& layout_;
  SliceStore& slices_;
  std::map<int, std::unique_ptr<Rollup>> kept_;
  std::set<int> discarded_;  // Groups with rows in the window, and no rollup.
  size_t memory_bytes_ = 0;
};

}  // namespace weir::operators
