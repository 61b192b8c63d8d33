#pragma once

#include <cstdint>

namespace weir::cli {

// Tunes the allocator for the TaskManager's memory budget; zero means the default budget. With a
// large budget, it trades a little memory for fewer page faults and TLB misses.
void TuneAllocator(int64_t memory_bytes);

// For a JobManager, which needs little memory, but whose many threads would each keep their peak.
void ReturnFreedMemoryAtOnce();

}  // namespace weir::cli
