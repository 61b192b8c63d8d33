// Advice has to name a setting as the job's own language spells it: a job file's or SQL's.
#pragma once

#include <algorithm>
#include <string_view>

#include "proto/graph.pb.h"

namespace weir {

// True for a SQL script, and false for a job file. A job file always has a source whose format is
// lenient or has `in_job_file` set. The source of VALUES has no format, and is ignored.
inline bool IsScript(const proto::JobGraph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const proto::Node& node) {
    const proto::Format& format = node.source().format();
    return !node.source().has_format() || (format.has_table() && !format.table().in_job_file());
  });
}

inline std::string_view KeyGroupsSetting(const proto::JobGraph& graph) {
  return IsScript(graph) ? "'pipeline.max-parallelism'" : "`key_groups`";
}

inline std::string_view MinParallelismSetting(const proto::JobGraph& graph) {
  return IsScript(graph) ? "'weir.min-parallelism'" : "`min_parallelism`";
}

}  // namespace weir
