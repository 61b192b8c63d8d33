#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/key.h"
#include "state/store/change_set.h"
#include "state/store/database.h"
#include "state/store/hashed_run.h"

namespace weir::state {

// A second local copy of a Database's keys of one tag, arranged for looking up one at a time.
//
// Once RocksDB's indexes and filters outgrow its cache, a Get takes 20 microseconds. The mirror is
// ordered by key hash, so it needs almost no index: a lookup is about one read, and usually none
// for a new key. It is a stack of HashedRuns, each about twice as large as the next newer one,
// which a background thread merges. It is not part of checkpoints.
//
// It starts empty, and Extend adds keys in the database's order. One thread at a time may use it.
// After a failure, every call fails.
class Mirror {
 public:
  // Its files are unlinked temporary files in `folder`.
  Mirror(std::string folder, KeyGroupRange key_groups, StateTag tag);
  ~Mirror();

  // Thread-safe. It stays near the `limit_bytes` of the calls below, unless that is less than a
  // ten-thousandth of the state.
  size_t memory_bytes() const { return memory_bytes_; }

  // Only Extend changes the answer, so this may overlap with Apply.
  bool Covers(std::string_view key) const {
    return TagOfStateKey(key) == tag_ && key.size() <= HashedRun::kMaxBytes &&
           (is_whole() || key < frontier_.view());
  }

  // Copies about a mebibyte more from `database`, which has had the same changes as this.
  absl::Status Extend(const Database& database, size_t limit_bytes);

  // Applies the changes to the keys that it covers.
  absl::Status Apply(const ChangeSet& changes, size_t limit_bytes);

  // For a key that it covers. The result is valid until the next call.
  absl::StatusOr<HashedRun::Entry> Find(std::string_view key);

 private:
  using Run = std::shared_ptr<const HashedRun>;

  // Of the runs [first, end).
  struct Merge {
    size_t first = 0;
    size_t end = 0;
    std::future<absl::StatusOr<Run>> result;
  };

  bool is_whole() const { return next_group_ == key_groups_.end; }

  absl::StatusOr<std::shared_ptr<HashedRun>> NewRun(size_t place, HashedRun::Size size,
                                                    size_t limit_bytes);
  absl::Status Push(const ChangeSet& changes, size_t limit_bytes);
  // Plans a merge of the newest runs, from `floor` up. Empty if none is due.
  absl::StatusOr<std::optional<Merge>> PlanMerge(size_t floor, size_t limit_bytes,
                                                 std::launch launch);
  absl::Status Install(Merge merge);
  absl::Status MergeNewest(size_t limit_bytes);
  absl::Status EndMerge();
  size_t MemoryBelow(size_t place) const;

  const std::string folder_;
  const KeyGroupRange key_groups_;
  const StateTag tag_;
  absl::Status status_;

  // The least key that is not covered, and its group.
  ByteBuffer frontier_;
  int next_group_;

  std::vector<Run> runs_;  // The oldest first.
  int files_made_ = 0;
  std::atomic<size_t> memory_bytes_ = 0;
  std::atomic<bool> closing_ = false;
  std::optional<Merge> merge_;
  ByteBuffer bucket_;
};

}  // namespace weir::state
