// Totals and phrases that the log, the job status and the command line share.
#pragma once

#include <span>
#include <string>

#include "common/graph/row_counts.h"
#include "common/time/clock.h"
#include "proto/checkpoint.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// A failure message from a TaskManager is cut to this length.
inline constexpr size_t kMaxCauseBytes = 4'096;

// True for a terminal state, and for SUSPENDED.
bool HasEnded(proto::JobState state);

// The size of the files that `state` refers to.
int64_t StateBytes(const proto::SubtaskState& state);

// "a", "a and b", "a, b and c"; a long list ends "and 12 more".
std::string ListOf(std::span<const std::string> items);

// "needs 3 slots, and the cluster has 2 free, which is 1 short".
std::string DescribeShortage(int needed, int free);

// The rows that were skipped, such as "1 late row and 2 bad rows". Empty if there are none.
std::string DescribeSkipped(const proto::RowCounts& counts);

int64_t WatermarkOf(const auto& report) {
  return report.has_watermark() ? report.watermark() : kMinTime;
}

// A timestamp, or "the end of time".
std::string FormatWatermark(int64_t watermark);

}  // namespace weir::jobmanager
