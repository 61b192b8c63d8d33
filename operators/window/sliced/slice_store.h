#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "operators/core/keyed_state.h"
#include "operators/window/sliced/pane.h"

namespace weir::operators {

// The state of the sliced operator: for each slice and key group, a log of sealed blocks and
// perhaps an open pane.
//
// A block is written to the StateStore once and never changed, so a checkpoint writes only new
// blocks, and a slice that is dropped before the next checkpoint is never written. Blocks stay in
// memory as well until Spill. In the store, after the key group and tag:
//
//   kSliceIndex  slice start, block number -> the block's size    (all that a restore reads)
//   kSliceBlock  slice start, block number -> the block
class SliceStore {
 public:
  struct Sealed {
    int64_t number = 0;
    size_t size_bytes = 0;  // Until `measured`, the size of the pane that it came from.
    // Encoded lazily by the first thread to ask. At a barrier that is the store's thread, so the
    // task does not wait. Invalid once the block is spilled.
    std::shared_future<std::shared_ptr<const ByteBuffer>> bytes;
    bool measured = false;
    bool written = false;
  };

  struct Log {
    static constexpr size_t kFirstMergeAt = 8;

    int64_t slice_start = 0;
    int key_group = 0;
    std::unique_ptr<Pane> pane;
    std::vector<Sealed> blocks;
    size_t rolled_up = 0;  // Leading blocks that are in the Rollup, and must not be merged.
    size_t merge_at = kFirstMergeAt;  // The fewest blocks that are worth merging.
  };

  struct Slice {
    int64_t start = 0;
    std::map<int, Log> logs;  // By key group.
    bool unwritten = false;
    bool fresh = false;
  };

  SliceStore(const CellLayout& layout, StateStore& store) : layout_(layout), store_(store) {}

  // Reads the index of the stored blocks.
  absl::Status Open();

  std::map<int64_t, Slice>& slices() { return slices_; }
  const std::map<int64_t, Slice>& slices() const { return slices_; }

  // Walks all logs.
  size_t CountMemoryBytes();

  // Returns the slice, and marks it as changed.
  Slice& Touch(int64_t start);

  Pane& OpenPane(Slice& slice, int key_group);

  // The slices before `end` that have been touched since a call last returned them.
  std::vector<Slice*> TakeFresh(int64_t end);

  // Turns the log's pane, if it has one, into its last block.
  static void Seal(Log& log);

  absl::StatusOr<Block> Read(const Log& log, size_t block);

  // Merges the log into one pane. This consumes its open pane, so the slice must be dropped next.
  absl::StatusOr<std::unique_ptr<Pane>> Drain(Log& log);

  void DropBefore(int64_t start);

  // Seals every pane, and writes every block that is new.
  absl::Status WriteBack();

  // WriteBack, after which no block is kept in memory.
  absl::Status Spill();

  // Merges long logs, so that state grows with the number of keys and not of checkpoints. The work
  // is limited by a budget that new rows add to, so a backlog never stalls the task. Returns the
  // bytes read.
  absl::StatusOr<size_t> Compact();
  void AddCompactionBudget(size_t added_bytes);

 private:
  static Log& LogOf(Slice& slice, int key_group);
  void Erase(const Log& log, const Sealed& block);
  absl::Status MergeInto(Pane& pane, const Log& log, size_t first_block);
  absl::StatusOr<size_t> Compact(Log& log);

  const CellLayout& layout_;
  StateStore& store_;
  std::map<int64_t, Slice> slices_;
  std::set<int64_t> fresh_;
  ChangeSet changes_;
  std::deque<std::pair<int64_t, int>> long_logs_;  // Slice start and group.
  int64_t budget_bytes_ = 0;  // Negative after a merge that exceeded the budget.
};

}  // namespace weir::operators
