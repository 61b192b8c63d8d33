#pragma once

#include <cstdint>

namespace weir::state {

// The most memory that this process can have: the least of the machine's, of the limits of its own
// cgroup and of every one above that, in either version of cgroups, and of its resource limits.
int64_t ProcessMemoryLimitBytes();

}  // namespace weir::state
