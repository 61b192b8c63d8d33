#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/client.pb.h"

namespace weir::jobmanager {

// A job's throughput at one moment, summed over its sources and sinks.
struct ThroughputPoint {
  int64_t at_ms = 0;
  double read_per_second = 0;
  double written_per_second = 0;
  std::optional<int64_t> lag_rows;
};

// By sink, a few of its latest rows, oldest first.
using OutputSamples = std::map<std::string, std::vector<proto::SampleRow>>;

// Everything that the HTTP API shows of a job.
struct JobDetails {
  proto::JobStatus status;
  proto::JobGraph graph;  // As it is deployed. Show its settings only through Redacted.
  proto::CheckpointList checkpoints;
  std::vector<proto::Restart> takeovers;
  std::vector<ThroughputPoint> throughput;
  OutputSamples samples;
  std::optional<int64_t> running_since_ms;  // When the latest attempt in this process began to run.
};

}  // namespace weir::jobmanager
