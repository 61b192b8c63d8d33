// Sums and phrases that the log, the status and the command line have in common.
#pragma once

#include <span>
#include <string>

#include "common/graph/row_counts.h"
#include "proto/checkpoint.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// True unless the job runs, or is on its way there.
bool HasEnded(proto::JobState state);

// The size of the files that `state` refers to.
int64_t StateBytes(const proto::SubtaskState& state);

// "a", "a and b", "a, b and c"; a long list ends "and 12 more".
std::string ListOf(std::span<const std::string> items);

// "needs 3 slots, and the cluster has 2 free, which is 1 short".
std::string DescribeShortage(int needed, int free);

// Where reading resumes: "offset 3", "line 120", "row 5000", "its end".
std::string PositionOf(const proto::Split& split);

// The rows that went astray, such as "1 late row and 2 bad rows". Empty if none did.
std::string SetAside(const proto::RowCounts& counts);

// A timestamp, or "the end of time".
std::string FormatWatermark(int64_t watermark);

}  // namespace weir::jobmanager
