#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/worker.h"
#include "common/data/key.h"
#include "proto/checkpoint.pb.h"
#include "state/snapshot/local_recovery_cache.h"
#include "state/store/change_set.h"
#include "state/store/database.h"
#include "state/store/mirror.h"

namespace weir::state {

// The stored state of one subtask of one operator: an ordered map of bytes that can be
// checkpointed. Operators work on their own structures in memory, and write what changed here at a
// barrier or when memory is short.
//
// Writes and snapshots queue up for one background thread, so a snapshot holds exactly the writes
// before it, and neither holds up the stream. Only the task's thread calls these methods.
//
// A store that is read often builds a Mirror of itself in small steps, spending about as much time
// on that as on the slow reads.
class StateStore {
 public:
  struct Options {
    // A local folder for this store alone, in an existing parent. Created on demand, and removed
    // with the store.
    std::string folder;
    KeyGroupRange key_groups;
    std::shared_ptr<rocksdb::Cache> cache;
    std::shared_ptr<LocalRecoveryCache> recovery_cache;
    Attempt attempt;
    const std::atomic<bool>* stopping = nullptr;
  };

  // Copies a snapshot's new files to storage and lists all its files in `state`. Returns the bytes
  // it copied. Uploads run on any one thread, in order, and end before the store is destroyed.
  using Upload = std::function<absl::StatusOr<int64_t>(proto::KeyedState& state)>;

  // Starts with this store's key groups from `restored`, the states that the operator's subtasks
  // had in checkpoint `restored_from`, at any parallelism.
  static absl::StatusOr<std::unique_ptr<StateStore>> Open(
      Options options, const std::vector<proto::KeyedState>& restored, CheckpointId restored_from);

  ~StateStore();

  KeyGroupRange key_groups() const { return options_.key_groups; }

  // True if nothing was restored and nothing has been written.
  bool untouched() const { return untouched_; }

  // The mirror's memory use, and a callback for its limit.
  size_t memory_bytes() const { return mirror_ ? mirror_->memory_bytes() : 0; }
  void LimitMemory(std::function<size_t()> limit_bytes) { limit_bytes_ = std::move(limit_bytes); }

  // Queues a write. Waits only for the previous write, and returns its failure. `add_more` runs on
  // the store's thread, to add changes that are slow to encode.
  absl::Status Write(ChangeSet changes, std::function<void(ChangeSet&)> add_more = nullptr);

  // Reads see every write, so they wait for one that is under way. Without `fill_cache`, a read
  // fills neither the block cache nor the mirror.
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key, bool fill_cache = true);

  // Visits the keys of `key_group` and `tag` in order, starting at their prefix plus `from`.
  absl::Status Scan(int key_group, StateTag tag, std::string_view from,
                    const Database::Visitor& visit);

  // Runs `write_back`, then freezes the contents for checkpoint `id`. Files of checkpoint `base`
  // are not uploaded again. The first Write in `write_back` does not wait for the previous write,
  // so that a spill does not delay the barrier.
  absl::StatusOr<Upload> Snapshot(CheckpointId id, CheckpointId base,
                                  const std::function<absl::Status()>& write_back);

 private:
  using FilesByName = std::map<std::string, proto::StateFile>;

  explicit StateStore(Options options);

  absl::StatusOr<std::shared_ptr<Database>> Fetch(const proto::KeyedState& state);
  absl::Status CopyOwnKeyGroups(const proto::KeyedState& state);
  absl::Status Ingest(ChangeSet& changes);
  absl::Status AwaitWrite();
  absl::Status OnSlowRead(std::string_view key);
  absl::StatusOr<int64_t> UploadFiles(const Database::Frozen& frozen, CheckpointId id,
                                      CheckpointId base, proto::KeyedState& state);

  const Options options_;
  bool untouched_ = true;
  int folders_made_ = 0;

  // Opened by the first write. The task's thread touches it only when no write is under way.
  std::shared_ptr<Database> database_;
  std::future<absl::Status> write_;
  std::future<absl::Status> overtaken_write_;  // The last write that a barrier did not wait for.
  bool at_barrier_ = false;
  absl::Status write_failure_;  // Guarded like `database_`. Once set, all writes fail.

  // A write updates the mirror first. The task's thread may read it once `mirrored_` is ready.
  std::unique_ptr<Mirror> mirror_;
  std::future<void> mirrored_;
  std::function<size_t()> limit_bytes_ = [] { return size_t{1} << 20; };
  uint64_t slow_reads_ = 0;

  std::map<CheckpointId, FilesByName> uploaded_;  // Only uploads touch it, after Open.

  std::unique_ptr<Worker> writer_;
};

}  // namespace weir::state
