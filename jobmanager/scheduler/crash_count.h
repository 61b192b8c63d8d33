#pragma once

#include <cstdint>
#include <optional>

#include "proto/job.pb.h"

namespace weir::jobmanager {

// Notes in `record` that a TaskManager crashed during `attempt`, for certain or perhaps through the
// job's plug-ins. Returns in how many attempts that has happened, if it is time to give up.
//
// The count starts afresh only once the job has both completed a checkpoint and gone an hour
// without a crash. Either alone would let some loops go on for ever: one that checkpoints between
// its crashes, and one that takes long to reach the row that kills it.
std::optional<int> CountCrash(int64_t attempt, bool certain, int64_t now_ms,
                              proto::JobRecord& record);

// A plug-in that calls _exit or uses up memory ends its TaskManager just as `kill -9` does. So
// these deaths count against a job only while it completes no checkpoint between them.
class WordlessDeaths {
 public:
  // Returns in how many attempts in a row it has happened, if it is time to give up.
  std::optional<int> Count(int64_t attempt, const proto::JobRecord& record);

 private:
  int attempts_ = 0;
  int64_t attempt_ = 0;  // Of the latest, as is the next.
  int64_t completed_checkpoints_ = 0;
};

}  // namespace weir::jobmanager
