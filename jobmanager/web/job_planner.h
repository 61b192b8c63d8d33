#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// The planner's functions that the HTTP API needs. They are passed in, because the JobManager does
// not depend on the planner. They are thread-safe.
struct JobPlanner {
  struct Input {
    std::string text;
    std::string file;
    std::map<std::string, std::string> defines;
    std::optional<int> parallelism;
    std::optional<std::string> name;  // Replaces the job's own.
  };

  struct Output {
    proto::JobGraph graph;
    std::vector<std::string> notices;
  };

  // Must not use this process's environment variables or working folder.
  std::function<absl::StatusOr<Output>(const Input&)> plan;
  std::function<std::string(const proto::JobGraph&)> explain_plan;
  std::function<std::vector<std::string>(const proto::JobGraph&, const proto::Node&)> explain_node;
};

}  // namespace weir::jobmanager
