#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "common/data/key_table.h"
#include "operators/window/sliced/cells.h"
#include "operators/window/sliced/distinct_index.h"

namespace weir::operators {

// The aggregates of a sliding window for one key group, kept up as slices enter and leave it.
// It holds nothing that the slices' blocks do not, so it can be dropped and built again.
//
// A distinct value is counted in the latest slice that has it, and an index says which that is.
// The index holds only hashes and places, and the values stay in their blocks.
// A distinct count is then a plain sum over slices, and a slice leaves by subtraction.
class Rollup {
 public:
  explicit Rollup(const CellLayout& layout) : layout_(layout) {}

  size_t memory_bytes() const;

  // Blocks may come in any order.
  absl::Status Add(int64_t slice_start, Block block);

  // Takes out the slices that start before `start`.
  void DropBefore(int64_t start);

  bool empty() const { return live_keys_ == 0; }

  // True if it is mostly keys that have left, which only building it anew gets rid of.
  bool worn_out() const { return keys_.size() > 2 * live_keys_; }

  // Brings the totals up to date, after blocks were added or dropped.
  void Settle();

  const PackedEntries& keys() const { return keys_.entries(); }

  // Whether any slice still has the key with this number, and if so its cell.
  bool has(uint32_t key) const { return part_counts_[key] > 0; }
  const int64_t* total(uint32_t key) const { return totals_.data() + key * layout_.width(); }

 private:
  using Home = HomeIndex::Home;

  // What one block brought. A dropped part has no keys.
  struct Part {
    size_t memory_bytes() const;

    int64_t slice_start;
    std::vector<uint32_t> keys;
    std::vector<int64_t> cells;
    std::shared_ptr<const ByteBuffer> bytes;  // What `values` lie in.
    EncodedEntries values;
    std::vector<bool> uncounted;  // By value: another part is its home.
    uint32_t counted = 0;
  };

  Part* LivePart(uint32_t number);

  // A value's tag, with the number that its key has here.
  uint32_t TagOf(const Part& part, uint32_t value) const;
  uint32_t HashOf(const Part& part, uint32_t value) const;
  int64_t& CountOf(Part& part, uint32_t value) const;

  void PrefetchHomes(uint32_t later_hash, uint32_t sooner_hash);
  void AddValues();
  void Thin(uint32_t number);
  void Tally(const Part& part, int64_t sign);

  const CellLayout& layout_;
  KeyTable keys_;
  std::vector<uint32_t> part_counts_;  // By key.
  std::vector<int64_t> totals_;        // A cell for each key.
  size_t live_keys_ = 0;

  std::deque<Part> parts_;
  uint32_t first_part_ = 0;     // Parts are numbered as they come. The number may wrap.
  size_t unordered_parts_ = 0;  // The parts after this many are in order of time.
  size_t part_bytes_ = 0;

  HomeIndex homes_;
};

}  // namespace weir::operators
