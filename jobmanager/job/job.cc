#include "jobmanager/job/job.h"

#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/graph/parallelism.h"
#include "common/graph/topology.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/compatibility/validation.h"
#include "jobmanager/store/commit_on_recovery.h"

namespace weir::jobmanager {
namespace {

constexpr size_t kMaxCauseBytes = 4'096;
// Added to the heartbeat time-out. A task that takes longer to stop is stuck, and is fenced anyway.
constexpr int64_t kStopGraceMs = 2'000;

// "checkpoint 7 (views partition 0 at offset 3)".
std::string DescribeStart(const proto::ToTaskManager::Deploy& deploy) {
  std::vector<std::string> positions;
  for (const proto::SubtaskState& state : deploy.states()) {
    for (const auto& entry : state.source().splits()) {
      positions.push_back(fmt::format("{} at {}", entry.split().name(), PositionOf(entry.split())));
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
                    journal_.head().set_savepoint(savepoint.path());
                    End(proto::FINISHED);
                  }),
      recoveries_(environment.clock, journal_.head()),
      activity_(environment.clock) {
  proto::JobRecord& head = journal_.head();
  head.set_epoch(head.epoch() + 1);
  if (!stored.damage.ok()) {
    if (name().empty()) head.set_name(id().value());
    Abandon(stored.damage);
  } else if (HasEnded(head.state()) && head.state() != proto::SUSPENDED) {
    shown_state_ = head.state();
    phase_ = head.settled() ? Phase::kOver : Phase::kStopping;
  } else if (head.attempt() > 0 || head.state() == proto::SUSPENDED) {
    restart_cause_ = "the process that ran it before has ended";
    recoveries_.OnTakeover(restart_cause_);
    shown_state_ = proto::RESTARTING;
    head.set_state(proto::RESTARTING);
    head.clear_ended_at_ms();
    head.clear_settled();
    log::Info("Job {}: resuming it as {}, in epoch {}", name(), id(), head.epoch());
  }
}

void Job::Advance(Wakeup& wakeup) {
  if (journal_.broken() && !over()) Abandon(journal_.trouble());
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
  if (suspending_ && phase_ < Phase::kRunning) End(proto::SUSPENDED);
  switch (phase_) {
    case Phase::kBackingOff:
      // Hearing from every TaskManager first keeps the job off one that has died unnoticed.
      if (cause_is_tentative_ && !TasksHaveStopped(wakeup)) break;
      // Preparing settles the sinks of a replaced plan, which should have stopped writing by then.
      if (!journal_.head().replaced_plan().empty() && !TasksHaveStopped(wakeup)) break;
      if (wakeup.Reached(retries_.due_ms())) Prepare();
      break;
    case Phase::kAwaitingSlots:
      TryToDeploy(wakeup);
      break;
    case Phase::kRunning:
      AdvanceRunning(wakeup);
      break;
    case Phase::kStopping:
      if (journal_.durable().state() != journal_.head().state()) break;
      // The tasks of a finished job write nothing more.
      if (journal_.head().state() == proto::FINISHED || TasksHaveStopped(wakeup)) Settle();
      break;
    case Phase::kOver:
      if (!settling_ && !settling_trouble_.ok() && !IsPermanent(settling_trouble_) &&
          wakeup.Reached(retries_.due_ms())) {
        Settle();
      }
      if (journal_.durable().settled() && (!execution_ || execution_->stopped())) PutToRest();
      break;
    case Phase::kPreparing:
    case Phase::kStarting:
    case Phase::kSettling:
    case Phase::kAtRest:
      break;
  }
}

bool Job::TasksHaveStopped(Wakeup& wakeup) const {
  return !execution_ || execution_->stopped() || wakeup.Reached(stop_deadline_ms_);
}

void Job::Prepare() {
  if (const absl::Status fit = CheckPluginsAllowed(wanted(), environment_.policy); !fit.ok()) {
    return End(proto::FAILED, MessageOf(fit));
  }
  phase_ = Phase::kPreparing;
  cause_is_tentative_ = false;
  const int64_t attempt = journal_.head().attempt() + 1;
  journal_.head().set_attempt(attempt);
  const auto overtaken = [this, attempt] {
    return phase_ != Phase::kPreparing || journal_.head().attempt() != attempt;
  };
  journal_.Append([this, overtaken] {
    if (overtaken()) return;
    journal_.WithStore(
        [this, plan = updater_.plan(), record = journal_.durable()](JobStore& store) {
          return PrepareDeploy(environment_.connectors, id(), store, plan, record);
        },
        [this, overtaken](auto deploy) {
          if (!overtaken()) OnPrepared(std::move(deploy));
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
  retries_.Fail(environment_.clock);
  if (IsPermanent(deploy.status()) || retries_.Exhausted(environment_.policy)) {
    End(proto::FAILED, restart_cause_);
    return;
  }
  log::Warning("Job {}: {}; trying again", name(), restart_cause_);
  phase_ = Phase::kBackingOff;
}

void Job::TryToDeploy(Wakeup& wakeup) {
  const int needed = scaler_.SlotsToAsk(wanted(), wakeup);
  const std::optional<std::vector<SlotPool::Slot>> slots = slots_.Allocate(id(), needed);
  if (!slots) {
    const std::string shortage = DescribeShortage(needed, slots_.free_slots());
    if (updater_.on_trial() && !scaler_.patient(wakeup)) return RollBack("it " + shortage);
    if (std::exchange(awaited_slots_, needed) != needed) {
      log::Warning("Job {}: waiting for slots: it {}", name(), shortage);
    }
    return;
  }
  scaler_.OnDeployed();
  graph_ = wanted();
  if (needed < SlotsNeeded(graph_)) {
    log::Warning("Job {}: slots are short, so its parallelism is {} instead of {} for now", name(),
                 needed, graph_.parallelism());
    SetParallelism(needed, graph_);
  }
  proto::JobRecord& head = journal_.head();
  log::Info("Job {}: deploying attempt {} to {}, from {}", name(), head.attempt(),
            DescribePlaces(*slots), DescribeStart(prepared_));
  if (const int64_t restored = prepared_.restored_checkpoint(); restored != 0) {
    head.set_restored_checkpoint(restored);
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
    // A TaskManager that cannot even build the tasks has none in particular to blame.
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
  journal_.head().set_state(proto::RUNNING);
  checkpoints_.Attach(*execution_);
  running_since_ms_ = environment_.clock.NowMs();
  if (const std::optional<int64_t> recovery_ms = recoveries_.OnRunning()) {
    log::Info("Job {}: running again, {} ms after the failure was noticed", name(), *recovery_ms);
  } else {
    log::Info("Job {}: running, as {}", name(), Counted(std::ssize(execution_->tasks()), "task"));
  }
}

void Job::AdvanceRunning(Wakeup& wakeup) {
  if (!updater_.busy() && scaler_.Move(wanted(), SlotsNeeded(graph_), wakeup)) {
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
      End(last.holds_all_input ? proto::FINISHED : proto::SUSPENDED);
      return;
    }
    last.requested = false;
    last.retries.Fail(environment_.clock);
    if (suspending_) {
      log::Warning("Job {}: it will resume from an earlier checkpoint, because the last failed: {}",
                   name(), MessageOf(*outcome));
      End(proto::SUSPENDED);
      return;
    }
    if (last.retries.Exhausted(environment_.policy)) {
      End(proto::FAILED, "its last rows could not be committed: " + MessageOf(*outcome));
      return;
    }
  }
  if (last.requested || (!suspending_ && !execution_->all_drained())) return;
  if (!wakeup.Reached(last.retries.due_ms())) return;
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
    // The failure before this one was its echo, so there is no restart after all.
    recoveries_.Retract();
    End(proto::FAILED, cause);
  }
  if (!deployed()) return;
  if (updater_.on_trial()) return RollBack(cause);
  const int64_t completed = journal_.head().completed_checkpoints();
  if (std::exchange(completed_at_failure_, completed) != completed) retries_ = {};
  retries_.Fail(environment_.clock);
  if (failed.permanent()) {
    End(proto::FAILED, cause);
  } else if (retries_.Exhausted(environment_.policy)) {
    End(proto::FAILED, fmt::format("{}; gave up after {} without progress", cause,
                                   Counted(retries_.failures() - 1, "restart")));
  } else {
    Restart(cause);
    cause_is_tentative_ = true;
  }
}

void Job::OnTaskManagerLost(const TaskManagerLoss& loss) {
  if (!execution_ || !execution_->OnTaskManagerLost(loss.taskmanager)) return;
  if (loss.wordless && !wanted().plugins().empty() && !ending() && !updater_.on_trial()) {
    if (const std::optional<int> deaths =
            wordless_deaths_.Count(execution_->id().attempt(), journal_.head())) {
      return End(proto::FAILED,
                 fmt::format("its plug-ins may have ended a TaskManager, or used up its memory, in "
                             "{} with no checkpoint in between; the last was {}",
                             Counted(*deaths, "attempt"), loss.taskmanager));
    }
  }
  if (deployed()) {
    if (updater_.on_trial()) updater_.RollBack(loss.cause);
    Restart(loss.cause);
    recoveries_.Blame(loss);
  } else if (std::exchange(cause_is_tentative_, false)) {
    log::Info("Job {}: the cause of this restart is that {}", name(), loss.cause);
    restart_cause_ = loss.cause;
    recoveries_.Blame(loss);
    retries_ = {};
  }
}

void Job::OnCrash(const std::string& taskmanager, int64_t attempt,
                  const proto::ToJobManager::Crashed& crashed) {
  // A change that is on trial is rolled back instead.
  if (ending() || updater_.on_trial()) return;
  const std::optional<int> crashes =
      CountCrash(attempt, crashed.certain(), environment_.clock.NowMs(), journal_.head());
  if (!crashes) return;
  End(proto::FAILED,
      fmt::format("its plug-ins {} crashed a TaskManager in {}; the last was {}, with {}",
                  crashed.certain() ? "have" : "may have", Counted(*crashes, "attempt"),
                  taskmanager, Excerpt(crashed.how(), kMaxCauseBytes)));
}

void Job::Restart(const std::string& cause) {
  log::Warning("Job {}: restarting, because {}", name(), cause);
  shown_state_ = proto::RESTARTING;
  BackOff(cause);
  recoveries_.OnRestart(cause);
}

void Job::RollBack(const std::string& cause) {
  updater_.RollBack(cause);
  Redeploy("a change to it failed");
}

void Job::Redeploy(const std::string& reason) {
  log::Info("Job {}: deploying it anew, because {}", name(), reason);
  BackOff(reason);
}

// The job holds on to its slots until it deploys again, so that no waiting job takes its place.
void Job::BackOff(const std::string& reason) {
  StopTasks(reason);
  phase_ = Phase::kBackingOff;
  restart_cause_ = reason;
  if (shown_state_ != proto::CREATED) shown_state_ = proto::RESTARTING;
  journal_.head().set_state(shown_state_);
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
  if (!ending()) End(proto::CANCELED);
}

absl::Status Job::CheckNotEnding() const {
  if (!ending()) return absl::OkStatus();
  return Unmet("job {} is {}", name(), proto::JobState_Name(journal_.head().state()));
}

absl::Status Job::CheckUndisturbed() const {
  WEIR_RETURN_IF_ERROR(CheckNotEnding());
  if (!updater_.busy() && !checkpoints_.halting()) return absl::OkStatus();
  return Unmet("job {} is being updated, rescaled or stopped; try again after that", name());
}

void Job::RequestCheckpoint(Reply<proto::CheckpointSummary> reply) {
  if (const absl::Status fit = CheckNotEnding(); !fit.ok()) return reply(fit);
  checkpoints_.Request(std::move(reply));
}

void Job::TakeSavepoint(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply) {
  const absl::Status fit = request.stop() ? CheckUndisturbed() : CheckNotEnding();
  if (!fit.ok()) return reply(fit);
  savepoints_.Take(request, std::move(reply));
}

absl::StatusOr<proto::StateMatch> Job::PreviewUpdate(const proto::JobGraph& graph) const {
  WEIR_RETURN_IF_ERROR(CheckNotEnding());
  return MatchState(wanted(), graph);
}

void Job::Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply) {
  const absl::StatusOr<proto::StateMatch> match = PreviewUpdate(request.graph());
  const absl::Status fit = match.ok() ? CheckConsent(*match, request) : match.status();
  if (!fit.ok()) return reply(fit);
  proto::JobGraph graph = request.graph();
  graph.set_name(name());
  ChangePlan(graph, request.libraries(), LeastSlots(graph), std::move(reply));
}

void Job::Rescale(int parallelism, Reply<proto::JobStatus> reply) {
  if (const absl::Status fit = CheckNotEnding(); !fit.ok()) return reply(fit);
  proto::JobGraph graph = wanted();
  if (parallelism < 1 || parallelism > graph.key_groups()) {
    return reply(Invalid("the parallelism of job {} goes from 1 to its {}, {}, not to {}", name(),
                         KeyGroupsSetting(graph), graph.key_groups(), parallelism));
  }
  SetParallelism(parallelism, graph);
  ChangePlan(graph, {}, SlotsNeeded(graph), std::move(reply));
}

void Job::ChangePlan(const proto::JobGraph& graph, const Libraries& libraries, int least_slots,
                     Reply<proto::JobStatus> reply) {
  if (const absl::Status fit = CheckUndisturbed(); !fit.ok()) return reply(fit);
  if (const int available = scaler_.available_slots(); available < least_slots) {
    return reply(Unmet("job {} would need {}, and can have {}, counting its own: {} short", name(),
                       Counted(least_slots, "slot"), available, least_slots - available));
  }
  updater_.Begin(
      graph, libraries,
      [this, renewed = !libraries.empty(), reply = std::move(reply)](const absl::Status& outcome) {
        if (outcome.ok() && renewed) journal_.head().clear_crashes();
        outcome.ok() ? reply(Describe()) : reply(outcome);
      });
}

void Job::End(proto::JobState state, const std::string& failure) {
  const std::string reason = "the job is " + proto::JobState_Name(state);
  updater_.Abandon(reason);
  if (state == proto::FAILED) AnnounceFailure(failure);
  StopTasks(reason);
  slots_.Release(id());
  retries_ = {};
  proto::JobRecord& head = journal_.head();
  head.set_state(state);
  head.set_ended_at_ms(environment_.clock.NowMs());
  if (state == proto::FAILED) head.set_failure(Printable(failure));
  phase_ = Phase::kStopping;
  journal_.Append();
}

// At once, since settling the sinks may take as long as the outage that failed the job.
void Job::AnnounceFailure(const std::string& cause) {
  if (environment_.policy.logs_failures) log::Error("Job {}: FAILED: {}", name(), cause);
  if (execution_) execution_->Stop(Printable(cause));
}

void Job::Settle() {
  if (!over()) phase_ = Phase::kSettling;
  settling_ = true;
  journal_.WithStore(
      [this, plan = updater_.plan(), record = journal_.durable()](JobStore& store) {
        return SettleSinks(environment_.connectors, id(), store, plan, record);
      },
      [this](const absl::Status& outcome) { OnSettled(outcome); });
}

void Job::OnSettled(const absl::Status& outcome) {
  settling_ = false;
  if (outcome.ok()) {
    settling_trouble_ = absl::OkStatus();
    // In this order, because a successor does nothing more for a job that is settled.
    journal_.Sweep([this] {
      journal_.head().set_settled(true);
      journal_.Append([this] { Conclude(); });
    });
    return;
  }
  settling_trouble_ = Annotate(outcome, "the output of its last checkpoint may not be committed");
  retries_.Fail(environment_.clock);
  log::Warning("Job {}: {}", name(), MessageOf(settling_trouble_));
  Conclude();
}

// Storage is not ours to write, so the job ends in this process only.
void Job::Abandon(const absl::Status& cause) {
  abandoned_ = true;
  updater_.Abandon(MessageOf(cause));
  if (absl::IsAborted(cause)) {
    // The job has not failed: it goes on under whoever has taken it over.
    if (environment_.policy.logs_failures) log::Warning("Job {}: {}", name(), MessageOf(cause));
  } else {
    AnnounceFailure(MessageOf(cause));
  }
  StopTasks(MessageOf(cause));
  slots_.Release(id());
  journal_.head().set_state(proto::FAILED);
  journal_.head().set_ended_at_ms(environment_.clock.NowMs());
  journal_.head().set_failure(Printable(MessageOf(cause)));
  Conclude();
}

void Job::Conclude() {
  if (over()) return;
  phase_ = Phase::kOver;
  shown_state_ = journal_.head().state();
  if (shown_state_ == proto::FAILED) return;  // That was announced, with its cause.
  log::Info("Job {}: {}", name(), proto::JobState_Name(shown_state_));
}

void Job::PutToRest() {
  phase_ = Phase::kAtRest;
  Archive archive = {Describe().SerializeAsString(), graph_.SerializeAsString()};
  // Text that is not UTF-8 cannot be read back, so such a job keeps all that it has.
  if (!proto::JobStatus().ParseFromString(archive.status)) return;
  if (!proto::JobGraph().ParseFromString(archive.graph)) return;
  archive_ = std::move(archive);
  activity_.KeepSamples(graph_, current_execution());
  execution_.reset();
  updater_.ForgetPlans();
  // Clear would keep their memory.
  graph_ = proto::JobGraph();
  prepared_ = proto::ToTaskManager::Deploy();
}

}  // namespace weir::jobmanager
