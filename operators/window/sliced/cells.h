// A cell holds all of a window's accumulators for one key, as a fixed number of 64-bit words.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/base/status.h"
#include "common/data/key_table.h"
#include "expr/aggregates/fixed_width_aggregate.h"
#include "proto/graph.pb.h"

namespace weir::operators {

class CellLayout {
 public:
  struct Slot {
    expr::FixedWidthAggregate aggregate;
    int distinct;  // Its index among the distinct counts, or -1.
  };

  explicit CellLayout(const proto::Window& window);

  const std::vector<Slot>& slots() const { return slots_; }
  size_t width() const { return width_; }
  size_t base_width() const { return base_width_; }  // See FixedState.
  bool is_additive() const { return is_additive_; }

  // The values of all distinct counts share one table. A value's tag names its cell and aggregate.
  uint32_t TagOf(uint32_t cell, uint32_t distinct) const { return cell * stride() + distinct; }
  uint32_t CellOf(uint32_t tag) const { return stride() == 1 ? tag : tag / stride(); }
  uint32_t DistinctOf(uint32_t tag) const { return stride() == 1 ? 0 : tag % stride(); }
  const std::vector<size_t>& distinct_words() const { return distinct_words_; }

  void Merge(int64_t* cell, const int64_t* other) const {
    for (const Slot& slot : slots_) slot.aggregate.Merge(cell, other);
  }

  // Undoes a Merge, if the layout is additive.
  void Unmerge(int64_t* cell, const int64_t* other) const {
    for (const Slot& slot : slots_) slot.aggregate.Unmerge(cell, other);
  }

 private:
  uint32_t stride() const { return static_cast<uint32_t>(distinct_words_.size()); }

  std::vector<Slot> slots_;
  std::vector<size_t> distinct_words_;
  size_t width_ = 0;
  size_t base_width_ = 0;
  bool is_additive_ = true;
};

// The aggregates of some rows of one slice and key group. Merging a slice's blocks, in any order,
// gives its state.
//
// The encoding is: a zero byte, the cell width, the keys, the cells, the values. Format 1 began
// with the keys, whose count is never zero, and its cells had no extension.
struct Block {
  static void Encode(const PackedEntries& keys, const std::vector<int64_t>& cells,
                     const PackedEntries& values, ByteBuffer& out);

  // The distinct counts are reset to zero, and must be recounted after merging.
  static absl::StatusOr<Block> Decode(const CellLayout& layout,
                                      std::shared_ptr<const ByteBuffer> bytes);

  std::shared_ptr<const ByteBuffer> bytes;  // Backs `keys` and `values`.
  EncodedEntries keys;
  std::vector<int64_t> cells;  // One for each key.
  EncodedEntries values;
};

// Fails if adding `more` could take `entries` beyond their limit.
absl::Status CheckRoom(const PackedEntries& entries, const EncodedEntries& more);

}  // namespace weir::operators
