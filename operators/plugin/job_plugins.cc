#include "operators/plugin/job_plugins.h"

#include <algorithm>

#include "common/graph/plugins.h"
#include "operators/plugin/library.h"

namespace weir::operators {

absl::Status PreparePlugins(const JobContext& job) {
  if (!job.graph.plugins().empty()) CrashWatch::WatchThisThread(job);
  for (const proto::Plugin& plugin : job.graph.plugins()) {
    if (IsLibraryLoaded(plugin.sha256())) continue;
    WEIR_ASSIGN_OR_RETURN(const std::string contents, ReadLibrary(*job.job_folder, plugin));
    WEIR_RETURN_IF_ERROR(LoadLibrary(plugin, contents));
  }
  return absl::OkStatus();
}

proto::ToJobManager::Crashed FindSuspects(const Crash& crash, const RunningJobs& jobs) {
  proto::ToJobManager::Crashed crashed;
  crashed.set_how(crash.how);
  if (crash.job != nullptr) {
    proto::Execution& culprit = *crashed.add_suspects();
    culprit.set_job_id(crash.job->id.value());
    culprit.set_attempt(crash.job->attempt.value());
    crashed.set_certain(crash.in_plugin);
    return crashed;
  }
  // It may be a thread that a plug-in has started.
  const auto is_on_stack = [&](const proto::Plugin& plugin) {
    return std::ranges::any_of(
        crash.stack, [&](const void* address) { return LibraryHolds(plugin.sha256(), address); });
  };
  for (const auto& [execution, graph] : jobs) {
    const auto plugin = std::ranges::find_if(graph->plugins(), is_on_stack);
    if (plugin == graph->plugins().end()) continue;
    *crashed.add_suspects() = execution;
    crashed.set_how(fmt::format("{} in a thread of the plug-in {}", crash.how, plugin->file()));
  }
  crashed.set_certain(crashed.suspects_size() == 1);
  if (!crashed.suspects().empty()) return crashed;
  // Otherwise any plug-in may have corrupted memory that other code then used.
  for (const auto& [execution, graph] : jobs) {
    if (!graph->plugins().empty()) *crashed.add_suspects() = execution;
  }
  return crashed;
}

}  // namespace weir::operators
