#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "common/data/key_table.h"
#include "operators/window/sliced/cells.h"
#include "operators/window/sliced/distinct_index.h"

namespace weir::operators {

// The running totals of a sliding window for one key group, updated as slices enter and leave. It
// is only a cache, and can be rebuilt from the slices' blocks.
//
// A distinct value is counted only in the latest slice that has it, which DistinctIndex finds. So a
// distinct count is a plain sum over slices, and a slice is removed by subtracting it.
class Rollup {
 public:
  explicit Rollup(const CellLayout& layout) : layout_(layout) {}

  size_t memory_bytes() const;

  // Blocks may come in any order.
  absl::Status Add(int64_t slice_start, Block block);

  void DropBefore(int64_t start);

  bool empty() const { return live_keys_ == 0; }

  // True if most keys have left the window. Only a rebuild frees them.
  bool mostly_stale() const { return keys_.size() > 2 * live_keys_; }

  // Brings the totals up to date, after blocks were added or dropped.
  void UpdateTotals();

  const PackedEntries& keys() const { return keys_.entries(); }

  // Whether any slice still has the key with this number, and if so its cell.
  bool has(uint32_t key) const { return part_counts_[key] > 0; }
  const int64_t* total(uint32_t key) const { return totals_.data() + key * layout_.width(); }

 private:
  using Location = DistinctIndex::Location;

  // The contribution of one block. A dropped part has no keys.
  struct Part {
    size_t memory_bytes() const;

    int64_t slice_start;
    std::vector<uint32_t> keys;
    std::vector<int64_t> cells;
    std::shared_ptr<const ByteBuffer> bytes;  // Backs `values`.
    EncodedEntries values;
    std::vector<bool> uncounted;  // By value: it is counted in another part.
    uint32_t counted = 0;
  };

  Part* LivePart(uint32_t number);

  // A value's tag, using this rollup's key numbers instead of the block's.
  uint32_t TagOf(const Part& part, uint32_t value) const;
  uint32_t HashOf(const Part& part, uint32_t value) const;
  int64_t& CountOf(Part& part, uint32_t value) const;

  void PrefetchValues(uint32_t later_hash, uint32_t sooner_hash);
  void AddValues();
  void ShrinkPart(uint32_t number);
  void AddToTotals(const Part& part, int64_t sign);

  const CellLayout& layout_;
  KeyTable keys_;
  std::vector<uint32_t> part_counts_;  // By key.
  std::vector<int64_t> totals_;        // A cell for each key.
  size_t live_keys_ = 0;

  std::deque<Part> parts_;
  uint32_t first_part_ = 0;     // Parts are numbered as they come. The number may wrap.
  size_t unordered_parts_ = 0;  // The parts after this many are in order of time.
  size_t part_bytes_ = 0;

  DistinctIndex index_;
};

}  // namespace weir::operators
