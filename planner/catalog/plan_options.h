// What goes into the planner besides the job's text, and what comes out.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "proto/graph.pb.h"

namespace weir::planner {

struct PlanOptions {
  std::optional<int> parallelism;              // -p: overrides the job's parallelism.
  std::optional<int> batch_rows;               // --batch-size.
  std::map<std::string, std::string> defines;  // -D: these override environment variables.
  std::optional<std::string> name;             // In an update: the name of the running job.
  // The text came from a remote client, so it must not see this process's environment or working
  // folder. Variables come only from `defines`, and relative paths need an absolute `path`.
  bool foreign = false;
  // Loads a plug-in library to ask about its functions, which runs its code. If this is not set,
  // jobs with plug-ins are refused.
  std::function<absl::StatusOr<proto::PluginAnswer>(const proto::Plugin&, std::string_view contents,
                                                    const proto::PluginQuestion&)>
      ask_plugin;
};

struct Plan {
  proto::JobGraph graph;
  std::vector<std::string> notices;  // Warnings, each with its file, line and column.
  // The output of a script's EXPLAIN statements. If it only explains, the graph has no nodes.
  std::string explanations;
  std::vector<std::string> libraries;  // The contents of each of the graph's plug-ins.
};

}  // namespace weir::planner
