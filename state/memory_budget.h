#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace rocksdb {
class Cache;
}  // namespace rocksdb

namespace weir::state {

// Half of the memory available to this process, but at most 4 GiB.
int64_t DefaultMemoryBytes();

// Divides a TaskManager's memory. Operators' working state gets 40%. The rest is for RocksDB's
// cache, pending writes, rows in flight between tasks, and sources' fetch buffers. Thread-safe.
class MemoryBudget {
 public:
  // One operator's part of the working state. All live shares are equal.
  class Share {
   public:
    explicit Share(MemoryBudget& budget) : budget_(budget) { ++budget_.shares_; }
    ~Share() { --budget_.shares_; }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    size_t limit_bytes() const { return budget_.total_bytes_ / 5 * 2 / budget_.shares_; }

   private:
    MemoryBudget& budget_;
  };

  MemoryBudget(size_t total_bytes, int slots);

  size_t total_bytes() const { return total_bytes_; }

  // For one task, over all its input channels or all its partitions.
  size_t input_bytes() const { return total_bytes_ / 8 / slots_; }

  // Shared by every RocksDB instance, and charged for their indexes and filters too.
  const std::shared_ptr<rocksdb::Cache>& block_cache() const { return block_cache_; }

 private:
  const size_t total_bytes_;
  const size_t slots_;
  const std::shared_ptr<rocksdb::Cache> block_cache_;
  std::atomic<size_t> shares_ = 0;
};

}  // namespace weir::state
