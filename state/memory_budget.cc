#include "state/memory_budget.h"

#include <algorithm>

#include <rocksdb/cache.h>

#include "state/memory_limit.h"

namespace weir::state {

int64_t DefaultMemoryBytes() { return std::min(ProcessMemoryLimitBytes() / 2, int64_t{4} << 30); }

MemoryBudget::MemoryBudget(size_t total_bytes, int slots)
    : total_bytes_(total_bytes),
      slots_(slots),
      block_cache_(rocksdb::NewLRUCache(total_bytes / 8, /*num_shard_bits=*/2)) {}

}  // namespace weir::state
