#pragma once

#include <cstdint>
#include <string>

namespace weir::sim {

// Draws a cluster, a job and a storm of faults from `seed`, and lets the job run to its end. It
// returns only if the output is exact and all else is in order. A process can run only one
// schedule.
void RunSchedule(uint64_t seed, const std::string& work_folder);

}  // namespace weir::sim
