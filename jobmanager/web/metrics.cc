// A JobManager's /metrics. Jobs are labelled by name, which stays the same when a job is submitted
// again. The label is `job_name`, because Prometheus uses `job` itself.

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "common/net/exposition.h"
#include "common/time/clock.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/status/diagnosis.h"
#include "jobmanager/web/site.h"

namespace weir::jobmanager {
namespace {

using Labels = Exposition::Labels;

Labels With(Labels labels, const char* name, const std::string& value) {
  labels.emplace_back(name, value);
  return labels;
}

void AddTaskManagers(const proto::TaskManagerList& list, Exposition& out) {
  int64_t slots = 0;
  int64_t free_slots = 0;
  for (const proto::TaskManagerStatus& host : list.taskmanagers()) {
    slots += host.slots();
    free_slots += host.free_slots();
  }
  out.Add("weir_cluster_taskmanagers", "Registered TaskManagers.", {}, list.taskmanagers_size());
  out.Add("weir_cluster_slots", "Their slots.", {}, slots);
  out.Add("weir_cluster_free_slots", "Slots that no job holds.", {}, free_slots);
}

void AddTotals(const proto::JobStatus& job, const Labels& labels, Exposition& out) {
  for (int state = proto::JobState_MIN; state <= proto::JobState_MAX; ++state) {
    out.Add("weir_job_state", "1 for the state that the job is in.",
            With(labels, "state", proto::JobState_Name(state)), state == job.state());
  }
  out.Add("weir_job_healthy",
          "1 if it has finished, or runs, reaches its systems and completes checkpoints.", labels,
          job.healthy());
  out.Add("weir_job_parallelism", "The parallelism that it runs at.", labels, job.parallelism());
  out.Add("weir_job_wanted_parallelism", "The parallelism that it asks for.", labels,
          job.wanted_parallelism());
  out.Add("weir_job_restarts_total", "Restarts after a failure.", labels, job.restarts());
  for (const auto& one : std::views::reverse(job.recent_restarts())) {
    if (!one.has_recovery_ms()) continue;
    out.AddMs("weir_job_last_recovery_seconds", "From noticing a failure to running again.", labels,
              one.recovery_ms());
    break;
  }
  out.Add("weir_job_checkpoints_completed_total", "Completed checkpoints.", labels,
          job.checkpoints().completed());
  out.Add("weir_job_checkpoints_failed_total", "Failed checkpoints.", labels,
          job.checkpoints().failed());

  // Use the checkpoint's counts. Live counts fall at a restart, which Prometheus takes for a reset.
  const proto::RowCounts& counts = job.checkpoints().counts();
  const std::array<std::pair<const char*, int64_t>, 9> fates = {
      {{"read", counts.read()},
       {"written", counts.written()},
       {"late", counts.late()},
       {"bad", counts.bad()},
       {"ahead", counts.ahead()},
       {"future", counts.future()},
       {"tombstone", counts.tombstones()},
       {"missing", counts.missing()},
       {"unmatched", counts.unmatched()}}};
  for (const auto& [fate, count] : fates) {
    out.Add("weir_job_rows_total", "Rows as of the latest checkpoint, each counted once.",
            With(labels, "kind", fate), count);
  }
  out.Add("weir_job_nulled_fields_total", "Fields that could not be read, and became NULL.", labels,
          counts.nulled());
}

void AddReasons(const proto::JobStatus& job, const Labels& labels, Exposition& out) {
  for (const std::string_view reason : kReasonNames) {
    out.Add("weir_job_held_up", "1 for each kind of thing that holds its output up.",
            With(labels, "reason", std::string(reason)),
            std::ranges::count(job.reasons(), reason) > 0);
  }
}

void AddLastCheckpoint(const proto::CheckpointList& list, const Labels& labels, Exposition& out) {
  for (const auto& one : std::views::reverse(list.checkpoints())) {
    if (one.status() != proto::CheckpointSummary::COMPLETED) continue;
    out.AddMs("weir_job_last_checkpoint_timestamp_seconds", "When it completed.", labels,
              one.triggered_at_ms() + one.duration_ms());
    out.AddMs("weir_job_last_checkpoint_duration_seconds", "How long it took.", labels,
              one.duration_ms());
    out.Add("weir_job_last_checkpoint_state_bytes", "The state in it.", labels, one.state_bytes());
    out.Add("weir_job_last_checkpoint_uploaded_bytes", "What was new in it.", labels,
            one.uploaded_bytes());
    return;
  }
}

void AddOperator(const proto::OperatorStatus& node, const Labels& labels, Exposition& out) {
  out.Add("weir_operator_rows_in_total", "Rows taken since the last restart.", labels,
          node.rows_in());
  out.Add("weir_operator_rows_out_total", "Rows put out since the last restart.", labels,
          node.rows_out());
  out.Add("weir_operator_busy_ratio", "The share of time that its busiest subtask works.", labels,
          node.busy());
  out.Add("weir_operator_backpressured_ratio",
          "The share of time that its most held-up task waits for those after it.", labels,
          node.backpressured());
  out.Add("weir_operator_state_memory_bytes", "Its working state.", labels,
          node.state_memory_bytes());
  if (node.has_watermark() && node.watermark() != kMaxTime) {
    out.AddMs("weir_operator_watermark_timestamp_seconds",
              "The lowest of its subtasks' watermarks.", labels, node.watermark());
  }
  if (node.has_lag_rows()) {
    out.Add("weir_operator_lag_rows", "Rows that a source has yet to read.", labels,
            node.lag_rows());
  }
  if (node.kind() != "source" && node.kind() != "sink") return;
  out.Add("weir_operator_connected", "0 while it waits for its system to answer.", labels,
          !node.disconnected());
  if (node.kind() == "source") {
    return out.Add("weir_operator_skipped_files", "Files that it passes over for their names.",
                   labels, node.skipped_files());
  }
  out.AddMs("weir_operator_uncommitted_seconds", "The age of a sink's oldest uncommitted row.",
            labels, node.uncommitted_ms());
  if (node.has_committed_rows()) {
    out.Add("weir_operator_rows_committed_total", "Rows that a sink has written for good.", labels,
            node.committed_rows());
  }
}

absl::Status AddCluster(JobManager& jobmanager, Exposition& out) {
  WEIR_ASSIGN_OR_RETURN(const proto::TaskManagerList hosts, jobmanager.ListTaskManagers());
  AddTaskManagers(hosts, out);
  WEIR_ASSIGN_OR_RETURN(const proto::JobList list, jobmanager.ListJobsInFull());
  std::map<std::string, const proto::JobStatus*> by_name;
  for (const proto::JobStatus& job : list.jobs()) {
    const proto::JobStatus*& named = by_name[job.name()];
    if (named == nullptr || HasEnded(named->state())) named = &job;
  }
  for (const auto& [name, job] : by_name) {
    const Labels labels = {{"job_name", name}};
    AddTotals(*job, labels, out);
    if (HasEnded(job->state())) continue;
    WEIR_ASSIGN_OR_RETURN(const auto checkpoints,
                          jobmanager.ListCheckpoints(RequestFor(job->id())));
    AddLastCheckpoint(checkpoints, labels, out);
    AddReasons(*job, labels, out);
    for (const proto::OperatorStatus& node : job->operators()) {
      AddOperator(node, With(labels, "operator", node.name()), out);
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddMetrics(Site& site) {
  const auto scrape = [&leadership =
                           site.leadership()](const HttpCall&) -> absl::StatusOr<HttpReply> {
    const Leadership::Standing standing = leadership.standing();
    Exposition out;
    out.Add("weir_jobmanager_leader", "1 if it leads, 0 if it stands by.", {}, standing.leads());
    if (standing.leads()) WEIR_RETURN_IF_ERROR(AddCluster(*standing.jobmanager, out));
    return out.Reply();
  };
  site.Add({"GET", "/metrics", scrape});
}

}  // namespace weir::jobmanager
