#include "planner/yaml/job.h"

#include <algorithm>

#include "common/base/text.h"
#include "planner/physical/job_graph.h"
#include "planner/yaml/graph_builder.h"
#include "planner/yaml/nodes.h"
#include "planner/yaml/plugins.h"

namespace weir::planner {
namespace {

constexpr int kMostKeyGroups = 32'768;
constexpr int kMostKept = 1000;

bool IsOff(const Setting& setting) { return setting.Is("off") || setting.Is("false"); }

void ReadCheckpoint(const Setting& setting, proto::CheckpointSettings& checkpoint) {
  const int64_t usual_interval_ms = checkpoint.interval_ms();
  checkpoint.clear_interval_ms();
  if (IsOff(setting)) return;
  if (setting && !setting.is_map())
    setting.Refuse("`checkpoint` must be `off`, or a map such as {{interval: 10s}}");
  setting.AllowOnly({{"interval", "timeout", "keep"}});
  if (const Setting interval = setting["interval"]; !IsOff(interval)) {
    if (interval && interval.SignedDuration() <= 0) {
      interval.Refuse("`interval` must be more than zero, or off");
    }
    checkpoint.set_interval_ms(interval.PositiveDuration(usual_interval_ms));
  }
  checkpoint.set_timeout_ms(setting["timeout"].PositiveDuration(checkpoint.timeout_ms()));
  checkpoint.set_keep(static_cast<int>(setting["keep"].Integer(1, kMostKept, checkpoint.keep())));
}

void ReadScaling(const Setting& job, const PlanOptions& options, proto::JobGraph& graph) {
  const Setting key_groups = job["key_groups"];
  graph.set_key_groups(static_cast<int>(key_groups.Integer(1, kMostKeyGroups, graph.key_groups())));
  int parallelism = ReadParallelism(job["parallelism"], graph).value_or(1);
  const int least = static_cast<int>(job["min_parallelism"].Integer(1, kMostKeyGroups, 1));
  if (options.parallelism) {
    parallelism = *options.parallelism;
    if (parallelism < 1 || parallelism > graph.key_groups()) {
      key_groups.Refuse("-p is {}, and parallelism goes from 1 to the job's key_groups, {}",
                        parallelism, graph.key_groups());
    }
  } else if (least > parallelism) {
    job["min_parallelism"].Refuse("min_parallelism {} is above the job's parallelism, {}", least,
                                  parallelism);
  }
  graph.set_parallelism(parallelism);
  graph.set_min_parallelism(std::min(least, parallelism));
}

}  // namespace

proto::JobGraph ReadJob(const Setting& job, const std::string& path, const PlanOptions& options,
                        PlanContext& context) {
  if (!job.is_map()) job.Refuse("a job file has the keys `sources`, `operators` and `sinks`");
  if (const Setting version = job["version"]; version && !version.Is("1")) {
    version.Refuse("version {} is not supported by this release, which reads version 1",
                   Excerpt(version.Text()));
  }
  job.AllowOnly({{"version", "name", "parallelism", "min_parallelism", "key_groups", "checkpoint",
                  "plugins", "sources", "operators", "sinks"}});

  proto::JobGraph graph = NewJobGraph(path, options, job.diagnostics());
  const std::string name = job["name"].Text(graph.name());
  CheckName(job["name"], name);
  if (!options.name) graph.set_name(name);
  ReadScaling(job, options, graph);
  ReadCheckpoint(job["checkpoint"], *graph.mutable_checkpoint());
  ReadPlugins(job["plugins"], context);
  BuildGraph(job, {FolderOf(path, options)}, graph, context);
  return graph;
}

}  // namespace weir::planner
