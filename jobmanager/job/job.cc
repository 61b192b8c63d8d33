#include "jobmanager/job/job.h"

#include <map>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/parallelism.h"
#include "common/graph/topology.h"
#include "connectors/connector.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/store/commit_on_recovery.h"
#include "jobmanager/validation/validation.h"

namespace weir::jobmanager {
namespace {

// Added to the heartbeat time-out. A task that takes longer to stop is stuck, and is fenced anyway.
constexpr int64_t kStopGraceMs = 2'000;

// "checkpoint 7 (views partition 0 at offset 3)".
std::string DescribeStart(const proto::ToTaskManager::Deploy& deploy) {
  std::vector<std::string> positions;
  for (const proto::SubtaskState& state : deploy.states()) {
    for (const auto& entry : state.source().splits()) {
      positions.push_back(fmt::format("{} at {}", entry.split().name(),
                                      connectors::PositionOf(entry.split()).text));
    }
  }
  const int64_t id = deploy.restored_checkpoint();
  const std::string origin = id == 0 ? "its starting points" : fmt::format("checkpoint {}", id);
  return positions.empty() ? origin : fmt::format("{} ({})", origin, ListOf(positions));
}

std::string DescribePlaces(const std::vector<SlotPool::Slot>& slots) {
  std::map<std::string, int> counts;
  for (const SlotPool::Slot& slot : slots) ++counts[slot.taskmanager()];
  std::vector<std::string> places;
  places.reserve(counts.size());
  for (const auto& [taskmanager, count] : counts) {
    places.push_back(fmt::format("{} ({})", taskmanager, Counted(count, "slot")));
  }
  return ListOf(places);
}

}  // namespace

Job::Job(Environment& environment, SlotPool& slots, SendToTaskManager send, StoredJob stored)
    : environment_(environment),
      slots_(slots),
      send_(std::move(send)),
      graph_(stored.plan.graph()),
      journal_(environment, stored.id, stored.store, stored.record),
      checkpoints_(environment, journal_, graph_),
      updater_(environment, journal_, checkpoints_, std::move(stored.plan),
               std::move(stored.replaced_plan)),
      scaler_(environment.clock, slots, journal_.job(), checkpoints_),
      savepoints_(environment, journal_, checkpoints_,
                  [this](const proto::Savepoint& savepoint) {
                    journal_.RecordStopSavepoint(savepoint.path());
                    BeginTermination(proto::FINISHED);
                  }),
      restart_policy_(environment, journal_),
      finalizer_(environment, journal_, updater_.plan(), [this] { MarkTerminated(); }),
      recoveries_(environment.clock, journal_),
      activity_(environment.clock) {
  const proto::JobRecord& head = journal_.head();
  if (!stored.damage.ok()) {
    FailLocally(stored.damage);
  } else if (HasEnded(head.state()) && head.state() != proto::SUSPENDED) {
    shown_state_ = head.state();
    phase_ = head.settled() ? Phase::kTerminated : Phase::kTerminating;
  } else if (head.attempt() > 0 || head.state() == proto::SUSPENDED) {
    restart_cause_ = "the process that ran it before has ended";
    recoveries_.Begin(RecoveryKind::kTakeover, restart_cause_);
    shown_state_ = proto::RESTARTING;
    journal_.RecordResumed();
    log::Info("Job {}: resuming it as {}, in epoch {}", name(), id(), head.epoch());
  }
}

void Job::Advance(Wakeup& wakeup) {
  if (journal_.broken() && !terminated()) FailLocally(journal_.write_error());
  checkpoints_.Advance(wakeup);
  if (!ending()) {
    if (const auto change = updater_.Advance(wakeup, phase_ == Phase::kRunning)) Redeploy(*change);
  }
  for (std::optional<Phase> before; std::exchange(before, phase_) != phase_;) AdvancePhase(wakeup);
  // Once more, for what the new phase has asked of it.
  checkpoints_.Advance(wakeup);
  journal_.Advance(wakeup);
  if (!ending()) activity_.Advance(wakeup, graph_, current_execution());
}

const Execution* Job::current_execution() const {
  return execution_ && (deployed() || ending()) ? &*execution_ : nullptr;
}

void Job::AdvancePhase(Wakeup& wakeup) {
  if (suspending_ && phase_ < Phase::kRunning) BeginTermination(proto::SUSPENDED);
  switch (phase_) {
    case Phase::kBackingOff:
      // Wait for every TaskManager to confirm the stop, so as not to deploy to one that has died.
      if (cause_is_tentative_ && !TasksHaveStopped(wakeup)) break;
      // Preparing commits the sinks of a replaced plan, so their tasks must have stopped first.
      if (!journal_.head().replaced_plan().empty() && !TasksHaveStopped(wakeup)) break;
      if (wakeup.Reached(restart_policy_.restart_at_ms())) Prepare();
      break;
    case Phase::kAwaitingSlots:
      TryToDeploy(wakeup);
      break;
    case Phase::kRunning:
      AdvanceRunning(wakeup);
      break;
    case Phase::kTerminating:
      if (journal_.durable().state() != journal_.head().state()) break;
      // The tasks of a finished job write nothing more.
      if (journal_.head().state() == proto::FINISHED || TasksHaveStopped(wakeup)) {
        finalizer_.Start();
      }
      break;
    case Phase::kTerminated:
      finalizer_.Advance(wakeup);
      if (journal_.durable().settled() && (!execution_ || execution_->stopped())) Archive();
      break;
    case Phase::kPreparing:
    case Phase::kStarting:
      break;
  }
}

bool Job::TasksHaveStopped(Wakeup& wakeup) const {
  return !execution_ || execution_->stopped() || wakeup.Reached(stop_deadline_ms_);
}

void Job::Prepare() {
  if (const absl::Status allowed = CheckPluginsAllowed(planned_graph(), environment_.policy);
      !allowed.ok()) {
    return BeginTermination(proto::FAILED, MessageOf(allowed));
  }
  phase_ = Phase::kPreparing;
  cause_is_tentative_ = false;
  journal_.RecordNewAttempt();
  const auto superseded = [this, attempt = journal_.head().attempt()] {
    return phase_ != Phase::kPreparing || journal_.head().attempt() != attempt;
  };
  journal_.Append([this, superseded] {
    if (superseded()) return;
    journal_.WithStore(
        [this, plan = updater_.plan(), record = journal_.durable()](JobStore& store) {
          return PrepareDeploy(environment_.connectors, id(), store, plan, record);
        },
        [this, superseded](auto deploy) {
          if (!superseded()) OnPrepared(std::move(deploy));
        });
  });
}

void Job::OnPrepared(absl::StatusOr<proto::ToTaskManager::Deploy> deploy) {
  if (deploy.ok()) {
    prepared_ = *std::move(deploy);
    phase_ = Phase::kAwaitingSlots;
    awaited_slots_ = 0;
    return;
  }
  restart_cause_ = Printable("cannot restore its latest checkpoint: " + MessageOf(deploy.status()));
  if (updater_.on_trial()) return RollBack(MessageOf(deploy.status()));
  if (const auto failure =
          restart_policy_.OnRestoreFailed(restart_cause_, IsPermanent(deploy.status()))) {
    return BeginTermination(proto::FAILED, *failure);
  }
  log::Warning("Job {}: {}; trying again", name(), restart_cause_);
  phase_ = Phase::kBackingOff;
}

void Job::TryToDeploy(Wakeup& wakeup) {
  const int needed = scaler_.SlotsToAsk(planned_graph(), wakeup);
  const std::optional<std::vector<SlotPool::Slot>> slots = slots_.Allocate(id(), needed);
  if (!slots) {
    const std::string shortage = DescribeShortage(needed, slots_.free_slots());
    if (updater_.on_trial() && !scaler_.waits_for_all(wakeup)) return RollBack("it " + shortage);
    if (std::exchange(awaited_slots_, needed) != needed) {
      log::Warning("Job {}: waiting for slots: it {}", name(), shortage);
    }
    return;
  }
  scaler_.OnDeployed();
  graph_ = planned_graph();
  if (needed < SlotsNeeded(graph_)) {
    log::Warning("Job {}: slots are short, so its parallelism is {} instead of {} for now", name(),
                 needed, graph_.parallelism());
    SetParallelism(needed, graph_);
  }
  const proto::JobRecord& head = journal_.head();
  log::Info("Job {}: deploying attempt {} to {}, from {}", name(), head.attempt(),
            DescribePlaces(*slots), DescribeStart(prepared_));
  if (const int64_t restored = prepared_.restored_checkpoint(); restored != 0) {
    journal_.RecordRestoredFrom(CheckpointId(restored));
  }
  proto::Execution execution;
  execution.set_job_id(id().value());
  execution.set_epoch(head.epoch());
  execution.set_attempt(head.attempt());
  *prepared_.mutable_graph() = graph_;
  prepared_.mutable_slots()->Add(slots->begin(), slots->end());
  recoveries_.OnDeployed(prepared_);
  execution_.emplace(std::move(execution), std::exchange(prepared_, {}), send_);
  phase_ = Phase::kStarting;
}

void Job::OnMessage(const std::string& taskmanager, const proto::ToJobManager& message) {
  if (!execution_ || !execution_->Is(message.execution())) return;
  execution_->OnMessage(taskmanager, message);
  const std::optional<size_t> task = execution_->Find(taskmanager, message.task());
  if (message.has_failed()) {
    if (message.failed().permanent() && journal_.head().attempt() == 1 &&
        phase_ == Phase::kStarting) {
      failed_to_start_ = !task || !execution_->tasks()[*task].running;
    }
    // The message names no task if the TaskManager could not create the tasks.
    OnTaskFailed(task && message.has_task()
                     ? fmt::format("task {} on {}", execution_->tasks()[*task].name, taskmanager)
                     : "TaskManager " + taskmanager,
                 message.failed());
  } else if (task && message.has_acknowledge()) {
    checkpoints_.OnAcknowledge(*task, message.acknowledge());
  } else if (task && message.has_decline()) {
    checkpoints_.OnDecline(*task, message.decline());
  } else if (message.has_running() && phase_ == Phase::kStarting && execution_->all_running()) {
    OnRunning();
  }
}

void Job::OnRunning() {
  phase_ = Phase::kRunning;
  shown_state_ = proto::RUNNING;
  journal_.RecordLiveState(proto::RUNNING);
  checkpoints_.Attach(*execution_);
  running_since_ms_ = environment_.clock.NowMs();
  if (const std::optional<int64_t> recovery_ms = recoveries_.OnRunning()) {
    log::Info("Job {}: running again, {} ms after the failure was noticed", name(), *recovery_ms);
  } else {
    log::Info("Job {}: running, as {}", name(), Counted(std::ssize(execution_->tasks()), "task"));
  }
}

void Job::AdvanceRunning(Wakeup& wakeup) {
  if (!updater_.busy() && scaler_.Move(planned_graph(), SlotsNeeded(graph_), wakeup)) {
    Redeploy(slots_.HoldsRetired(id()) ? "a daemon that ran it is being stopped"
                                       : "it is growing onto slots that have become free");
  } else {
    AdvanceLastCheckpoint(wakeup);
  }
}

void Job::AdvanceLastCheckpoint(Wakeup& wakeup) {
  LastCheckpoint& last = last_checkpoint_;
  if (const std::optional<absl::Status> outcome = std::exchange(last.outcome, std::nullopt)) {
    if (outcome->ok()) {
      return BeginTermination(last.holds_all_input ? proto::FINISHED : proto::SUSPENDED);
    }
    last.requested = false;
    last.backoff.Fail(environment_.clock);
    if (suspending_) {
      log::Warning("Job {}: it will resume from an earlier checkpoint, because the last failed: {}",
                   name(), MessageOf(*outcome));
      return BeginTermination(proto::SUSPENDED);
    }
    if (last.backoff.Exhausted(environment_.policy)) {
      return BeginTermination(proto::FAILED,
                              "its last rows could not be committed: " + MessageOf(*outcome));
    }
  }
  if (last.requested || (!suspending_ && !execution_->all_drained())) return;
  if (!wakeup.Reached(last.backoff.due_ms())) return;
  // A job that is to be resumed must write nothing after its last checkpoint.
  const bool halts = !execution_->all_drained();
  if (halts && checkpoints_.halting()) return;
  last.requested = true;
  last.holds_all_input = execution_->all_drained();
  const auto note = [&last](const auto& summary) { last.outcome = summary.status(); };
  halts ? checkpoints_.RequestHalt(note) : checkpoints_.Request(note);
}

void Job::OnTaskFailed(const std::string& where, const proto::ToJobManager::TaskFailed& failed) {
  const std::string cause =
      fmt::format("{} ({})", Excerpt(failed.message(), kMaxCauseBytes), where);
  if (failed.permanent() && cause_is_tentative_) {
    // The earlier failure was only a consequence of this permanent one, so do not restart.
    recoveries_.DiscardRestart();
    BeginTermination(proto::FAILED, cause);
  }
  if (!deployed()) return;
  if (updater_.on_trial()) return RollBack(cause);
  if (const auto failure = restart_policy_.OnTaskFailed(cause, failed.permanent())) {
    return BeginTermination(proto::FAILED, *failure);
  }
  Restart(cause);
  cause_is_tentative_ = true;
}

void Job::OnTaskManagerLost(const TaskManagerLoss& loss) {
  if (!execution_ || !execution_->OnTaskManagerLost(loss.taskmanager)) return;
  if (loss.unreported_crash && !planned_graph().plugins().empty() && !ending() &&
      !updater_.on_trial()) {
    if (const auto failure =
            restart_policy_.OnUnreportedCrash(loss.taskmanager, execution_->id().attempt())) {
      return BeginTermination(proto::FAILED, *failure);
    }
  }
  if (deployed()) {
    if (updater_.on_trial()) updater_.RollBack(loss.cause);
    Restart(loss.cause);
    recoveries_.AttributeTo(loss);
  } else if (std::exchange(cause_is_tentative_, false)) {
    log::Info("Job {}: the cause of this restart is that {}", name(), loss.cause);
    restart_cause_ = loss.cause;
    recoveries_.AttributeTo(loss);
    restart_policy_.ResetBackoff();
  }
}

void Job::OnCrash(const std::string& taskmanager, int64_t attempt,
                  const proto::ToJobManager::Crashed& crashed) {
  // During the trial of an update, a crash rolls the update back instead.
  if (ending() || updater_.on_trial()) return;
  if (const auto failure = restart_policy_.OnReportedCrash(taskmanager, attempt, crashed)) {
    BeginTermination(proto::FAILED, *failure);
  }
}

void Job::Restart(const std::string& cause) {
  log::Warning("Job {}: restarting, because {}", name(), cause);
  shown_state_ = proto::RESTARTING;
  BackOff(cause);
  recoveries_.Begin(RecoveryKind::kRestart, cause);
}

void Job::RollBack(const std::string& cause) {
  updater_.RollBack(cause);
  Redeploy("a change to it failed");
}

void Job::Redeploy(const std::string& reason) {
  log::Info("Job {}: deploying it anew, because {}", name(), reason);
  BackOff(reason);
}

// The job keeps its slots until it deploys again, so that no waiting job takes them.
void Job::BackOff(const std::string& reason) {
  StopTasks(reason);
  phase_ = Phase::kBackingOff;
  restart_cause_ = reason;
  if (shown_state_ != proto::CREATED) shown_state_ = proto::RESTARTING;
  journal_.RecordLiveState(shown_state_);
}

void Job::StopTasks(const std::string& reason) {
  checkpoints_.Detach(reason);
  last_checkpoint_ = {};
  cause_is_tentative_ = false;
  if (execution_) execution_->Stop();
  stop_deadline_ms_ = SaturatingAdd(environment_.clock.SteadyMs() + kStopGraceMs,
                                    environment_.policy.heartbeat_timeout_ms);
}

void Job::Cancel() {
  if (!ending()) BeginTermination(proto::CANCELED);
}

absl::Status Job::CheckNotEnding() const {
  if (!ending()) return absl::OkStatus();
  return Unmet("job {} is {}", name(), proto::JobState_Name(journal_.head().state()));
}

absl::Status Job::CheckNoChangeInProgress() const {
  WEIR_RETURN_IF_ERROR(CheckNotEnding());
  if (!updater_.busy() && !checkpoints_.halting()) return absl::OkStatus();
  return Unmet("job {} is being updated, rescaled or stopped; try again after that", name());
}

void Job::RequestCheckpoint(Reply<proto::CheckpointSummary> reply) {
  if (const absl::Status allowed = CheckNotEnding(); !allowed.ok()) return reply(allowed);
  checkpoints_.Request(std::move(reply));
}

void Job::TakeSavepoint(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply) {
  const absl::Status allowed = request.stop() ? CheckNoChangeInProgress() : CheckNotEnding();
  if (!allowed.ok()) return reply(allowed);
  savepoints_.Take(request, std::move(reply));
}

absl::StatusOr<proto::StateMatch> Job::PreviewUpdate(const proto::JobGraph& graph) const {
  WEIR_RETURN_IF_ERROR(CheckNotEnding());
  return MatchState(planned_graph(), graph);
}

void Job::Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply) {
  const absl::StatusOr<proto::StateMatch> match = PreviewUpdate(request.graph());
  const absl::Status allowed = match.ok() ? CheckConsent(*match, request) : match.status();
  if (!allowed.ok()) return reply(allowed);
  proto::JobGraph graph = request.graph();
  graph.set_name(name());
  ChangePlan(graph, request.libraries(), LeastSlots(graph), std::move(reply));
}

void Job::Rescale(int parallelism, Reply<proto::JobStatus> reply) {
  if (const absl::Status allowed = CheckNotEnding(); !allowed.ok()) return reply(allowed);
  proto::JobGraph graph = planned_graph();
  if (parallelism < 1 || parallelism > graph.key_groups()) {
    return reply(Invalid("the parallelism of job {} goes from 1 to its {}, {}, not to {}", name(),
                         KeyGroupsSetting(graph), graph.key_groups(), parallelism));
  }
  SetParallelism(parallelism, graph);
  ChangePlan(graph, {}, SlotsNeeded(graph), std::move(reply));
}

void Job::ChangePlan(const proto::JobGraph& graph, const Libraries& libraries, int min_slots,
                     Reply<proto::JobStatus> reply) {
  if (const absl::Status allowed = CheckNoChangeInProgress(); !allowed.ok()) return reply(allowed);
  if (const int available = scaler_.available_slots(); available < min_slots) {
    return reply(Unmet("job {} would need {}, and can have {}, counting its own: {} short", name(),
                       Counted(min_slots, "slot"), available, min_slots - available));
  }
  updater_.Begin(graph, libraries,
                 [this, has_new_libraries = !libraries.empty(),
                  reply = std::move(reply)](const absl::Status& outcome) {
                   if (outcome.ok() && has_new_libraries) journal_.RecordCrashes({});
                   outcome.ok() ? reply(Describe()) : reply(outcome);
                 });
}

void Job::BeginTermination(proto::JobState state, const std::string& failure) {
  const std::string reason = "the job is " + proto::JobState_Name(state);
  updater_.Cancel(reason);
  if (state == proto::FAILED) LogFailure(failure);
  StopTasks(reason);
  slots_.Release(id());
  journal_.RecordTerminalState(state, failure);
  phase_ = Phase::kTerminating;
  journal_.Append();
}

// Logs the failure now, because the final commit may take as long as the outage that caused it.
void Job::LogFailure(const std::string& cause) {
  if (environment_.policy.logs_failures) log::Error("Job {}: FAILED: {}", name(), cause);
  if (execution_) execution_->Stop(Printable(cause));
}

void Job::FailLocally(const absl::Status& cause) {
  failed_locally_ = true;
  updater_.Cancel(MessageOf(cause));
  if (absl::IsAborted(cause)) {
    // The job has not failed: another JobManager now runs it.
    if (environment_.policy.logs_failures) log::Warning("Job {}: {}", name(), MessageOf(cause));
  } else {
    LogFailure(MessageOf(cause));
  }
  StopTasks(MessageOf(cause));
  slots_.Release(id());
  journal_.RecordTerminalState(proto::FAILED, MessageOf(cause));
  MarkTerminated();
}

void Job::MarkTerminated() {
  if (terminated()) return;
  phase_ = Phase::kTerminated;
  shown_state_ = journal_.head().state();
  if (shown_state_ == proto::FAILED) return;  // LogFailure has logged it.
  log::Info("Job {}: {}", name(), proto::JobState_Name(shown_state_));
}

void Job::Archive() {
  if (std::exchange(status_is_final_, true)) return;
  Archived archive = {Describe().SerializeAsString(), graph_.SerializeAsString()};
  // Protobuf cannot parse text that is not UTF-8, so such a job is not archived.
  if (!proto::JobStatus().ParseFromString(archive.status)) return;
  if (!proto::JobGraph().ParseFromString(archive.graph)) return;
  archived_ = std::move(archive);
  activity_.KeepSamples(graph_, current_execution());
  execution_.reset();
  updater_.ForgetPlans();
  // Clear would keep their memory.
  graph_ = proto::JobGraph();
  prepared_ = proto::ToTaskManager::Deploy();
}

}  // namespace weir::jobmanager
