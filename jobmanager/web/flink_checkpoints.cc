#include "jobmanager/web/flink_checkpoints.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include <absl/strings/ascii.h>

namespace weir::jobmanager {
namespace {

using proto::CheckpointSummary;

JsonValue CheckpointJson(const CheckpointSummary& one, int subtasks) {
  const bool completed = one.status() == CheckpointSummary::COMPLETED;
  const std::string& status = CheckpointSummary::Status_Name(one.status());
  const int64_t end_ms = one.triggered_at_ms() + one.duration_ms();
  JsonValue::Members members = {{"className", absl::AsciiStrToLower(status)},
                                {"id", one.id()},
                                {"status", status},
                                {"is_savepoint", false},
                                {"checkpoint_type", "CHECKPOINT"},
                                {"trigger_timestamp", one.triggered_at_ms()},
                                {"latest_ack_timestamp", completed ? end_ms : -1},
                                {"checkpointed_size", one.uploaded_bytes()},
                                {"state_size", one.state_bytes()},
                                {"end_to_end_duration", one.duration_ms()},
                                {"alignment_buffered", 0},
                                {"processed_data", 0},
                                {"persisted_data", 0},
                                {"num_subtasks", subtasks},
                                {"num_acknowledged_subtasks", completed ? subtasks : 0},
                                {"tasks", JsonValue::Object({})}};
  if (completed) {
    members.emplace_back("external_path", JsonValue::If(one.has_path(), one.path()));
    members.emplace_back("discarded", !one.has_path());
  } else if (one.status() == CheckpointSummary::FAILED) {
    members.emplace_back("failure_timestamp", end_ms);
    members.emplace_back("failure_message", one.failure());
  }
  return JsonValue::Object(members);
}

// Over the completed checkpoints that are remembered.
JsonValue Statistics(const JobDetails& job, int64_t (CheckpointSummary::*figure)() const) {
  std::vector<int64_t> values;
  for (const CheckpointSummary& one : job.checkpoints.checkpoints()) {
    if (one.status() == CheckpointSummary::COMPLETED) values.push_back((one.*figure)());
  }
  if (values.empty()) values.push_back(0);
  std::ranges::sort(values);
  const auto at = [&](size_t per_mille) { return values[values.size() * per_mille / 1000]; };
  return JsonValue::Object({{"min", values.front()},
                            {"max", values.back()},
                            {"avg", std::reduce(values.begin(), values.end()) / std::ssize(values)},
                            {"p50", at(500)},
                            {"p90", at(900)},
                            {"p95", at(950)},
                            {"p99", at(990)},
                            {"p999", at(999)}});
}

JsonValue LatestRestore(const JobDetails& job) {
  const int64_t id = job.status.checkpoints().restored();
  if (id == 0) return std::nullopt;
  const auto& all = job.checkpoints.checkpoints();
  const auto kept = std::ranges::find(all, id, &CheckpointSummary::id);
  const std::string path = kept == all.end() ? "" : kept->path();
  return JsonValue::Object({{"id", id},
                            {"restore_timestamp", job.running_since_ms.value_or(-1)},
                            {"is_savepoint", false},
                            {"external_path", JsonValue::If(!path.empty(), path)}});
}

}  // namespace

JsonValue FlinkCheckpointsJson(const JobDetails& job) {
  const proto::JobStatus::Checkpoints& totals = job.status.checkpoints();
  std::map<CheckpointSummary::Status, JsonValue> latest;
  std::vector<JsonValue> history;
  for (const CheckpointSummary& one : job.checkpoints.checkpoints()) {
    history.push_back(CheckpointJson(one, job.status.tasks_size()));
    latest.insert_or_assign(one.status(), history.back());
  }
  std::ranges::reverse(history);
  const auto newest = [&](CheckpointSummary::Status status) {
    return latest.contains(status) ? latest.at(status) : JsonValue(std::nullopt);
  };
  const int in_progress = latest.contains(CheckpointSummary::IN_PROGRESS) ? 1 : 0;
  const int64_t restores = job.status.restarts() + std::ssize(job.takeovers);
  return JsonValue::Object(
      {{"counts",
        JsonValue::Object({{"restored", totals.has_restored() ? std::max<int64_t>(restores, 1) : 0},
                           {"total", totals.completed() + totals.failed() + in_progress},
                           {"in_progress", in_progress},
                           {"completed", totals.completed()},
                           {"failed", totals.failed()}})},
       {"summary",
        JsonValue::Object(
            {{"checkpointed_size", Statistics(job, &CheckpointSummary::uploaded_bytes)},
             {"state_size", Statistics(job, &CheckpointSummary::state_bytes)},
             {"end_to_end_duration", Statistics(job, &CheckpointSummary::duration_ms)}})},
       {"latest", JsonValue::Object({{"completed", newest(CheckpointSummary::COMPLETED)},
                                     {"savepoint", std::nullopt},
                                     {"failed", newest(CheckpointSummary::FAILED)},
                                     {"restored", LatestRestore(job)}})},
       {"history", JsonValue::Array(history)}});
}

}  // namespace weir::jobmanager
