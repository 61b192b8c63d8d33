#include "taskmanager/monitoring.h"

#include "common/graph/topology.h"
#include "common/net/exposition.h"

namespace weir::taskmanager {
namespace {

void AddTask(const proto::JobGraph& graph, const Chain& chain, const proto::TaskReport& report,
             Exposition& out) {
  const auto labels = [&](const char* label, const std::string& name) {
    return Exposition::Labels{{"job_name", graph.name()},
                              {label, name},
                              {"subtask", std::to_string(report.task().subtask())}};
  };
  out.AddMs("weir_task_busy_seconds_total", "Time spent working.", labels("task", chain.name),
            report.busy_ms());
  out.AddMs("weir_task_backpressured_seconds_total", "Time spent waiting for downstream tasks.",
            labels("task", chain.name), report.backpressured_ms());
  for (const proto::NodeReport& node : report.nodes()) {
    if (graph.nodes(node.node()).internal()) continue;
    const Exposition::Labels own = labels("operator", graph.nodes(node.node()).name());
    out.Add("weir_subtask_rows_in_total", "Rows taken since the last restart.", own,
            node.rows_in());
    out.Add("weir_subtask_rows_out_total", "Rows put out since the last restart.", own,
            node.rows_out());
    out.Add("weir_subtask_state_memory_bytes", "The memory that its state uses.", own,
            node.state_memory_bytes());
  }
}

HttpReply Scrape(const TaskManager::Metrics& metrics) {
  Exposition out;
  out.Add("weir_taskmanager_registered", "1 while it is registered with a JobManager.", {},
          metrics.registered);
  out.Add("weir_taskmanager_slots", "The slots that it offers.", {}, metrics.slots);
  out.Add("weir_taskmanager_memory_budget_bytes", "Its --memory.", {}, metrics.memory_bytes);
  size_t tasks = 0;
  for (const auto& [graph, reports] : metrics.jobs) {
    const std::vector<Chain> chains = Chains(graph);
    for (const proto::TaskReport& report : reports) {
      AddTask(graph, chains[report.task().chain()], report, out);
    }
    tasks += reports.size();
  }
  out.Add("weir_taskmanager_tasks", "The tasks that run on it.", {}, tasks);
  return out.Reply();
}

}  // namespace

std::vector<HttpRoute> TaskManagerRoutes(const TaskManager& taskmanager) {
  const auto registered = [&taskmanager] {
    return taskmanager.metrics().registered
               ? absl::OkStatus()
               : Unavailable("this TaskManager is not registered with a JobManager");
  };
  return {HealthRoute("/healthz", [] { return absl::OkStatus(); }),
          HealthRoute("/readyz", registered),
          {"GET", "/metrics", [&](const HttpCall&) { return Scrape(taskmanager.metrics()); }}};
}

}  // namespace weir::taskmanager
