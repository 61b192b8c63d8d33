#pragma once

#include <utility>
#include <vector>

#include "operators/core/operator.h"
#include "operators/plugin/crash_watch.h"
#include "proto/control.pb.h"

namespace weir::operators {

// Each task calls this on its own thread, before it opens an operator. It fetches the libraries
// that this process lacks from the job's folder, checks them against their hashes and loads them.
absl::Status PreparePlugins(const JobContext& job);

using RunningJobs = std::vector<std::pair<proto::Execution, const proto::JobGraph*>>;

// Says which of the jobs that run here may have caused `crash`.
proto::ToJobManager::Crashed FindSuspects(const Crash& crash, const RunningJobs& jobs);

}  // namespace weir::operators
