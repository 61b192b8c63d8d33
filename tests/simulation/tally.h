// How a schedule reports: what it did, and what was wrong.
#pragma once

#include <cstdint>
#include <string>

namespace weir::sim {

struct Tally {
  int64_t faults = 0;    // Kills, freezes, partitions, outages and rescales.
  int64_t mishaps = 0;   // Single messages and requests that were lost, late or repeated.
  int64_t restarts = 0;  // Deployments after the first.
  int64_t checkpoints = 0;
  int64_t rows = 0;
  int64_t searched = 0;  // One, if the job ended in calm and storage was searched for litter.
  uint64_t digest = 0;
};

// That of the schedule which this process runs.
Tally& OwnTally();

// Prints `finding` and ends the process, and with it the schedule.
[[noreturn]] void Convict(const std::string& finding);

}  // namespace weir::sim
