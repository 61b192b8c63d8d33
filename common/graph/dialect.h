// Advice has to name a setting as the job's own language spells it: a job file's or SQL's.
#pragma once

#include <algorithm>
#include <string_view>

#include "proto/graph.pb.h"

namespace weir {

// Whether the job was written as a SQL script. A job file has at least one source of its own, and
// that source's format says so. Only the source of VALUES has no format.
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
