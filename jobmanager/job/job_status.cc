// The methods of Job that report its status.

#include <algorithm>

#include "common/base/check.h"
#include "common/base/text.h"
#include "common/graph/topology.h"
#include "common/storage/job_layout.h"
#include "common/time/timestamp.h"
#include "connectors/connector.h"
#include "jobmanager/job/job.h"
#include "jobmanager/status/diagnosis.h"
#include "jobmanager/status/task_status.h"

namespace weir::jobmanager {

// What keeps the job from making progress, or from terminating.
Obstacle Job::FindObstacle() const {
  if (terminated()) return {};
  if (!journal_.write_error().ok()) {
    return {fmt::format("Nothing can be committed while storage fails: {}.",
                        Printable(MessageOf(journal_.write_error()))),
            Reason::kStorageFails};
  }
  if (journal_.head().state() == proto::FINISHED) return {};
  if (ending()) {
    return {fmt::format("The job is stopping, and will be {}.",
                        proto::JobState_Name(journal_.head().state()))};
  }
  if (shown_state_ == proto::RESTARTING) {
    return {fmt::format("The job is restarting, because {}.", restart_cause_), Reason::kRestarting};
  }
  const int failures = restart_policy_.failures_since_checkpoint();
  if (failures < 2) return {};
  return {fmt::format("The job has failed {} times with no checkpoint in between, last because {}.",
                      failures, restart_cause_),
          Reason::kRestarting};
}

void Job::DescribeSlots(proto::JobStatus& status) const {
  const bool waiting = phase_ == Phase::kAwaitingSlots && awaited_slots_ > 0;
  const int needed = waiting ? awaited_slots_ : SlotsNeeded(planned_graph());
  status.set_parallelism(graph_.parallelism());
  status.set_wanted_parallelism(planned_graph().parallelism());
  status.mutable_slots()->set_needed(needed);
  status.mutable_slots()->set_free(slots_.free_slots());
  status.mutable_slots()->set_waiting(waiting);
  if (const int available = scaler_.available_slots(); deployed() && available < needed) {
    status.add_warnings(fmt::format(
        "The job runs at parallelism {} instead of {}: it needs {}, and is {} short. It grows "
        "back when they are free.",
        graph_.parallelism(), planned_graph().parallelism(), Counted(needed, "slot"),
        needed - available));
  }
}

proto::JobStatus Job::Describe() const {
  proto::JobStatus status;
  if (archived_) {
    WEIR_CHECK(status.ParseFromString(archived_->status));
    status.mutable_slots()->set_free(slots_.free_slots());
    return status;
  }
  const proto::JobRecord& head = journal_.head();
  status.set_id(id().value());
  status.set_name(name());
  status.set_state(shown_state_);
  if (head.has_failure()) status.set_failure(head.failure());
  status.set_failed_to_start(failed_to_start_);
  if (head.has_savepoint()) status.set_savepoint(head.savepoint());
  status.set_submitted_at_ms(head.submitted_at_ms());
  if (terminated()) status.set_ended_at_ms(head.ended_at_ms());
  status.set_restarts(head.restarts());
  *status.mutable_recent_restarts() = head.recent_restarts();
  *status.mutable_checkpoints() = checkpoints_.Describe();
  DescribeSlots(status);
  if (head.has_rollback_cause()) {
    status.add_warnings("The last update or rescale was rolled back: " + head.rollback_cause());
  }
  if (!finalizer_.error().ok()) status.add_warnings(Printable(MessageOf(finalizer_.error())));

  DescribeTasks(graph_, current_execution(), status);
  const Obstacle obstacle = FindObstacle();
  const bool committing =
      obstacle.text.empty() && status.checkpoints().failed_in_a_row() == 0 &&
      std::ranges::none_of(status.operators(), &proto::OperatorStatus::disconnected);
  status.set_healthy(shown_state_ == proto::FINISHED ||
                     (shown_state_ == proto::RUNNING && committing));
  const Diagnosis diagnosis = Diagnose(graph_, status, obstacle);
  if (!diagnosis.why.empty()) status.set_why(diagnosis.why);
  for (const Reason reason : diagnosis.reasons) {
    status.add_reasons(std::string(kReasonNames[static_cast<size_t>(reason)]));
  }
  HideInternalOperators(graph_, status);
  return status;
}

absl::Status Job::CheckFreshStartLosesNothing(const proto::JobGraph& successor) const {
  if (shown_state_ != proto::FAILED) return absl::OkStatus();
  if (const CheckpointId latest = LatestCheckpoint(journal_.durable()); latest != CheckpointId()) {
    return Unmet(
        "the last job named {} has failed. To carry on where it stopped, give --from {}. To start "
        "from nothing, with none of its state or positions, give --fresh",
        name(), journal_.store().UrlOf(CheckpointFolder(latest)));
  }
  const auto starts_at_end = [](const proto::Node& node) {
    return connectors::SourceTraitsOf(node).starts_at_end;
  };
  if (std::ranges::none_of(successor.nodes(), starts_at_end)) return absl::OkStatus();
  const int64_t submitted_ms = journal_.head().submitted_at_ms();
  return Unmet(
      "the last job named {} failed before its first checkpoint. To read the messages since it "
      "began, start from the timestamp {} ({}). To pass them over, give --fresh",
      name(), FormatTimestamp(submitted_ms), submitted_ms);
}

JobDetails Job::DescribeInDetail() const {
  const auto& takeovers = journal_.head().recent_takeovers();
  JobDetails details = {.status = Describe(),
                        .graph = graph_,
                        .checkpoints = DescribeCheckpoints(),
                        .takeovers = {takeovers.begin(), takeovers.end()},
                        .running_since_ms = running_since_ms_};
  if (archived_) WEIR_CHECK(details.graph.ParseFromString(archived_->graph));
  activity_.Describe(graph_, current_execution(), details);
  return details;
}

}  // namespace weir::jobmanager
