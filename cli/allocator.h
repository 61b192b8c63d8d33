#pragma once

#include <cstdint>

namespace weir::cli {

// Fits the allocator to the memory budget of this process's TaskManager; zero is the default one.
// Where that is ample, a little memory is traded for fewer page faults and TLB misses.
void TuneAllocator(int64_t memory_bytes);

// Has the allocator give memory back as soon as it is freed. This suits a JobManager, which holds
// little, and whose many threads would each keep the most that they ever needed.
void MakeAllocatorFrugal();

}  // namespace weir::cli
