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
  std::optional<int> parallelism;              // -p: replaces the job's own.
  std::optional<int> batch_rows;               // --batch-size.
  std::map<std::string, std::string> defines;  // -D: these come before the environment.
  std::optional<std::string> name;             // That of the job which the file updates.
  // The text was sent by somebody else, so this process's environment and working folder are not
  // for it: variables come only from `defines`, and relative paths need an absolute `path`.
  bool foreign = false;
  // Has a library answer for itself, which runs its code. Without it, plug-ins are refused.
  std::function<absl::StatusOr<proto::PluginAnswer>(const proto::Plugin&, std::string_view contents,
                                                    const proto::PluginQuestion&)>
      ask_plugin;
};

struct Plan {
  proto::JobGraph graph;
  std::vector<std::string> notices;  // What is allowed but probably not meant, with its place.
  // What a script's EXPLAIN statements say. If it has no others, the graph has no nodes.
  std::string explanations;
  std::vector<std::string> libraries;  // The contents of each of the graph's plug-ins.
};

// Reads and checks a job file, or a SQL script if its name ends in .sql, without touching its
// inputs or outputs. A mistake is InvalidArgument. Its message starts "FILE:LINE:COLUMN: ", may run
// to several lines, and is safe to print.
absl::StatusOr<Plan> PlanJobFile(const std::string& path, const PlanOptions& options);

// The same for `text`, as if it had been read from `path`.
absl::StatusOr<Plan> PlanJobText(const std::string& text, const std::string& path,
                                 const PlanOptions& options);

// The plan as `weir check` prints it: tasks, their operators, and how rows pass between them.
std::string ExplainPlan(const proto::JobGraph& graph);

// The lines that ExplainPlan puts under one node of `graph`.
std::vector<std::string> ExplainOperator(const proto::JobGraph& graph, const proto::Node& node);

}  // namespace weir::planner
