#include "jobmanager/dispatcher/dispatcher.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/time/duration.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/job/admission.h"
#include "jobmanager/validation/validation.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kHeartbeatIntervalMs = 200;
constexpr int kMaxSlots = 32'768;
constexpr size_t kMaxCrashBytes = 400;

}  // namespace

Dispatcher::Dispatcher(Environment& environment, std::vector<StoredJob> jobs)
    : environment_(environment), checked_ms_(environment.clock.SteadyMs()) {
  for (StoredJob& stored : jobs) Adopt(std::move(stored));
}

int64_t Dispatcher::Advance() {
  Wakeup wakeup(environment_.clock.SteadyMs());
  CheckHeartbeats(wakeup);
  // Repeat while slots become free, because an earlier job may be waiting for them.
  for (int free = -1; free < slots_.free_slots();) {
    free = slots_.free_slots();
    for (const std::unique_ptr<Job>& job : jobs_) job->Advance(wakeup);
  }
  AdvanceDrains(wakeup);
  watchers_.remove_if([&](const Watcher& watcher) {
    if (!watcher.job->terminated() && !wakeup.Reached(watcher.deadline_ms)) return false;
    watcher.reply(watcher.job->Describe());
    return true;
  });
  return wakeup.next_ms();
}

void Dispatcher::OnConnected(SessionId session, SessionLink link) {
  sessions_[session] = {.link = std::move(link), .heard_ms = environment_.clock.SteadyMs()};
}

void Dispatcher::OnMessage(SessionId session, const proto::ToJobManager& message) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  Session& sender = found->second;
  sender.heard_ms = environment_.clock.SteadyMs();
  if (!sender.registration) {
    if (message.has_registration()) Register(session, message.registration());
  } else if (message.has_heartbeat()) {
    sender.state_memory_bytes = message.heartbeat().state_memory_bytes();
  } else if (message.has_leaving()) {
    log::Info("TaskManager {} is stopping, so its jobs move", sender.registration->id());
    sender.leaving = true;
    slots_.Retire(sender.registration->id());
  } else if (message.has_crashed()) {
    OnCrash(session, message.crashed());
  } else if (const auto job = jobs_by_id_.find(JobId(message.execution().job_id()));
             job != jobs_by_id_.end()) {
    job->second->OnMessage(sender.registration->id(), message);
  }
}

void Dispatcher::OnCrash(SessionId id, const proto::ToJobManager::Crashed& crashed) {
  std::string reason = "it crashed, with " + Excerpt(crashed.how(), kMaxCrashBytes);
  for (const proto::Execution& suspect : crashed.suspects()) {
    const auto job = jobs_by_id_.find(JobId(suspect.job_id()));
    if (job == jobs_by_id_.end()) continue;
    if (crashed.certain()) reason += " of job " + job->second->name();
    job->second->OnCrash(sessions_.at(id).registration->id(), suspect.attempt(), crashed);
  }
  Drop(id, reason);
}

void Dispatcher::OnDisconnected(SessionId session) {
  Drop(session, "its connection closed", /*unreported_crash=*/true);
}

absl::Status Dispatcher::CheckRegistration(
    const proto::ToJobManager::Register& registration) const {
  const std::string& id = registration.id();
  if (id.empty() || id != Printable(id)) return Invalid("a TaskManager needs a printable id");
  if (registration.slots() < 1 || registration.slots() > kMaxSlots) {
    return Invalid("a TaskManager has from 1 to {} slots, not {}", kMaxSlots, registration.slots());
  }
  const auto holder = taskmanagers_.find(id);
  if (holder == taskmanagers_.end()) return absl::OkStatus();
  const proto::ToJobManager::Register& other = *sessions_.at(holder->second).registration;
  if (other.incarnation() == registration.incarnation()) return absl::OkStatus();
  return Unmet("the id {} is in use by process {} at {}; give each TaskManager its own --id", id,
               other.process_id(), other.data_address());
}

void Dispatcher::Register(SessionId id, const proto::ToJobManager::Register& registration) {
  Session& session = sessions_.at(id);
  proto::ToTaskManager answer;
  if (const absl::Status allowed = CheckRegistration(registration); !allowed.ok()) {
    log::Debug("Refused a TaskManager: {}", MessageOf(allowed));
    answer.mutable_refused()->set_reason(MessageOf(allowed));
    session.link.send(answer);
    Drop(id, "it was refused");
    return;
  }
  if (const auto old = taskmanagers_.find(registration.id()); old != taskmanagers_.end()) {
    Drop(old->second, "it has connected anew");
  }
  session.registration = registration;
  taskmanagers_[registration.id()] = id;
  slots_.Add(registration.id(), registration.data_address(), registration.slots());
  if (draining_) slots_.Retire(registration.id());
  log::Info("TaskManager {} has joined, with {}", registration.id(),
            Counted(registration.slots(), "slot"));
  answer.mutable_registered()->set_heartbeat_interval_ms(kHeartbeatIntervalMs);
  session.link.send(answer);
}

void Dispatcher::Drop(SessionId id, const std::string& reason, bool unreported_crash) {
  const auto session = sessions_.extract(id);
  if (!session) return;
  session.mapped().link.close();
  if (!session.mapped().registration) return;
  const std::string& taskmanager = session.mapped().registration->id();
  const bool planned = session.mapped().leaving && !IsInUse(taskmanager);
  taskmanagers_.erase(taskmanager);
  slots_.Remove(taskmanager);
  const TaskManagerLoss loss = {taskmanager,
                                fmt::format("TaskManager {} was lost: {}", taskmanager, reason),
                                session.mapped().heard_ms, unreported_crash};
  planned ? log::Info("TaskManager {} has left", taskmanager) : log::Warning("{}", loss.cause);
  for (const std::unique_ptr<Job>& job : jobs_) job->OnTaskManagerLost(loss);
}

void Dispatcher::CheckHeartbeats(Wakeup& wakeup) {
  const int64_t now_ms = environment_.clock.SteadyMs();
  const int64_t timeout_ms = environment_.policy.heartbeat_timeout_ms;
  // This runs once per interval. A longer gap means that the JobManager itself was paused, which
  // must not count against the TaskManagers.
  const int64_t paused_ms = now_ms - std::exchange(checked_ms_, now_ms) - kHeartbeatIntervalMs;
  wakeup.Reached(now_ms + kHeartbeatIntervalMs);
  std::vector<SessionId> silent;
  for (auto& [id, session] : sessions_) {
    if (paused_ms > 0) session.heard_ms = std::min(session.heard_ms + paused_ms, now_ms);
    if (wakeup.Reached(SaturatingAdd(session.heard_ms, timeout_ms))) silent.push_back(id);
  }
  for (const SessionId id : silent) {
    Drop(id, "it sent no heartbeat for " + FormatDuration(timeout_ms));
  }
}

bool Dispatcher::IsInUse(const std::string& taskmanager) const {
  return std::ranges::any_of(jobs_, [&](const auto& job) { return job->RunsOn(taskmanager); });
}

void Dispatcher::Drain(int64_t timeout_ms, Reply<bool> reply) {
  draining_ = {environment_.clock.SteadyMs() + timeout_ms, std::move(reply)};
  for (const auto& [taskmanager, session] : taskmanagers_) slots_.Retire(taskmanager);
}

void Dispatcher::AdvanceDrains(Wakeup& wakeup) {
  std::vector<SessionId> vacated;
  bool busy = false;
  for (const auto& [taskmanager, id] : taskmanagers_) {
    const bool leaving = sessions_.at(id).leaving;
    if (!leaving && !draining_) continue;
    if (IsInUse(taskmanager)) {
      busy = true;
    } else if (leaving) {
      vacated.push_back(id);
    }
  }
  for (const SessionId id : vacated) Drop(id, "it was stopped");
  // Advance again, because a job may be waiting for the tasks on those TaskManagers to stop.
  if (!vacated.empty()) wakeup.Reached(environment_.clock.SteadyMs() + 1);
  if (draining_ && draining_->reply && (!busy || wakeup.Reached(draining_->deadline_ms))) {
    std::exchange(draining_->reply, nullptr)(!busy);
  }
}

absl::Status Dispatcher::CheckFreshStart(const proto::SubmitRequest& request) const {
  if (!request.from().empty()) {
    return request.fresh() ? Invalid("--fresh does not go with --from") : absl::OkStatus();
  }
  const auto newest =
      std::ranges::find(std::views::reverse(jobs_), request.graph().name(), &Job::name);
  if (request.fresh() || newest == jobs_.rend()) return absl::OkStatus();
  return (*newest)->CheckFreshStartLosesNothing(request.graph());
}

Job& Dispatcher::Adopt(StoredJob stored) {
  const auto send = [this](const std::string& taskmanager, const proto::ToTaskManager& message) {
    const auto session = taskmanagers_.find(taskmanager);
    if (session != taskmanagers_.end()) sessions_.at(session->second).link.send(message);
  };
  Job& job =
      *jobs_.emplace_back(std::make_unique<Job>(environment_, slots_, send, std::move(stored)));
  jobs_by_id_[job.id()] = &job;
  return job;
}

void Dispatcher::Submit(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply) {
  const proto::JobGraph& graph = request.graph();
  if (const absl::Status valid = ValidateRequest(request, environment_.policy); !valid.ok()) {
    return reply(valid);
  }
  for (const std::unique_ptr<Job>& job : jobs_) {
    if (job->name() != graph.name() || job->terminated()) continue;
    return reply(Unmet("a job named {} is running already, as {}; cancel it, or use another name",
                       graph.name(), job->id()));
  }
  if (const absl::Status fresh = CheckFreshStart(request); !fresh.ok()) return reply(fresh);
  if (!admitting_.insert(graph.name()).second) {
    return reply(Unmet("a job named {} is being submitted already", graph.name()));
  }
  environment_.background.Compute(
      "submit " + graph.name(), [this, request] { return AdmitJob(environment_, request); },
      [this, name = graph.name(), reply = std::move(reply)](absl::StatusOr<StoredJob> stored) {
        admitting_.erase(name);
        if (!stored.ok()) {
          log::Info("Job {}: refused: {}", name, MessageOf(stored.status()));
          return reply(stored.status());
        }
        log::Info("Job {}: submitted, as {}", name, stored->id);
        for (const std::unique_ptr<Job>& job : jobs_) {
          if (job->failed_locally()) stored->record.add_abandoned_jobs(job->id().value());
        }
        reply(Adopt(*std::move(stored)).Describe());
      });
}

void Dispatcher::Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply) {
  if (const absl::Status valid = ValidateRequest(request, environment_.policy); !valid.ok()) {
    return reply(valid);
  }
  const absl::StatusOr<Job*> job = Find(request.job());
  if (!job.ok()) return reply(job.status());
  (*job)->Update(request, std::move(reply));
}

void Dispatcher::PreviewState(const proto::SubmitRequest& request, Reply<proto::StateMatch> reply) {
  if (request.from().empty()) {
    const absl::StatusOr<Job*> job = Find(request.job());
    return reply(job.ok() ? (*job)->PreviewUpdate(request.graph()) : job.status());
  }
  environment_.background.Compute(
      "submit " + request.graph().name(),
      [request]() -> absl::StatusOr<proto::StateMatch> {
        WEIR_ASSIGN_OR_RETURN(const RestorePoint point, OpenRestorePoint(request.from()));
        return MatchState(point, request.graph());
      },
      std::move(reply));
}

void Dispatcher::Rescale(const proto::RescaleRequest& request, Reply<proto::JobStatus> reply) {
  const absl::StatusOr<Job*> job = Find(request.job());
  if (!job.ok()) return reply(job.status());
  (*job)->Rescale(request.parallelism(), std::move(reply));
}

void Dispatcher::TakeSavepoint(const proto::SavepointRequest& request,
                               Reply<proto::Savepoint> reply) {
  const absl::StatusOr<Job*> job = Find(request.job());
  if (!job.ok()) return reply(job.status());
  (*job)->TakeSavepoint(request, std::move(reply));
}

absl::StatusOr<Job*> Dispatcher::Find(const std::string& reference) const {
  Job* named = nullptr;
  std::vector<Job*> prefixed;
  std::vector<std::string> names;
  for (const std::unique_ptr<Job>& job : jobs_) {
    if (job->id().value() == reference) return job.get();
    if (job->name() == reference && (named == nullptr || named->terminated())) named = job.get();
    if (!reference.empty() && job->id().value().starts_with(reference)) {
      prefixed.push_back(job.get());
    }
    names.push_back(job->name());
  }
  if (named != nullptr) return named;
  if (prefixed.size() == 1) return prefixed.front();
  if (!prefixed.empty()) {
    return Unmet("the ids of {} jobs begin with {}; give more of it", prefixed.size(), reference);
  }
  const std::optional<std::string> nearest = Nearest(reference, names);
  return NotFound("there is no job '{}'; {}", Excerpt(reference),
                  nearest ? fmt::format("did you mean '{}'?", *nearest) : "`weir list` shows them");
}

void Dispatcher::GetJob(const proto::JobRequest& request, Reply<proto::JobStatus> reply) {
  const absl::StatusOr<Job*> job = Find(request.job());
  if (!job.ok()) return reply(job.status());
  watchers_.push_back(
      {*job, SaturatingAdd(environment_.clock.SteadyMs(), request.wait_ms()), std::move(reply)});
}

void Dispatcher::Cancel(const proto::JobRequest& request, Reply<proto::JobStatus> reply) {
  if (const absl::StatusOr<Job*> job = Find(request.job()); job.ok()) (*job)->Cancel();
  GetJob(request, std::move(reply));
}

void Dispatcher::Suspend(const proto::JobRequest& request, Reply<proto::JobStatus> reply) {
  if (const absl::StatusOr<Job*> job = Find(request.job()); job.ok()) (*job)->Suspend();
  GetJob(request, std::move(reply));
}

void Dispatcher::TriggerCheckpoint(const proto::JobRequest& request,
                                   Reply<proto::CheckpointSummary> reply) {
  const absl::StatusOr<Job*> job = Find(request.job());
  if (!job.ok()) return reply(job.status());
  (*job)->RequestCheckpoint(std::move(reply));
}

absl::StatusOr<proto::CheckpointList> Dispatcher::ListCheckpoints(
    const proto::JobRequest& request) const {
  WEIR_ASSIGN_OR_RETURN(const Job* job, Find(request.job()));
  return job->DescribeCheckpoints();
}

absl::StatusOr<JobDetails> Dispatcher::GetDetails(const proto::JobRequest& request) const {
  WEIR_ASSIGN_OR_RETURN(const Job* job, Find(request.job()));
  return job->DescribeInDetail();
}

proto::JobList Dispatcher::ListJobsInFull() const {
  proto::JobList list;
  for (const std::unique_ptr<Job>& job : jobs_) *list.add_jobs() = job->Describe();
  return list;
}

proto::JobList Dispatcher::ListJobs() const {
  proto::JobList list;
  for (const std::unique_ptr<Job>& job : jobs_) {
    proto::JobStatus status = job->Describe();
    status.clear_tasks();
    status.clear_operators();
    *list.add_jobs() = status;  // A copy, because a cleared field keeps its memory.
  }
  return list;
}

proto::TaskManagerList Dispatcher::ListTaskManagers() const {
  proto::TaskManagerList list;
  for (const auto& [id, session_id] : taskmanagers_) {
    const Session& session = sessions_.at(session_id);
    proto::TaskManagerStatus& status = *list.add_taskmanagers();
    status.set_id(id);
    status.set_address(session.registration->data_address());
    status.set_pid(session.registration->process_id());
    status.set_slots(session.registration->slots());
    status.set_free_slots(slots_.FreeSlotsOf(id));
    status.set_memory_bytes(session.registration->memory_bytes());
    status.set_state_memory_bytes(session.state_memory_bytes);
    status.set_machine_cores(session.registration->machine_cores());
    status.set_machine_memory_bytes(session.registration->machine_memory_bytes());
    status.set_silent_ms(environment_.clock.SteadyMs() - session.heard_ms);
  }
  return list;
}

}  // namespace weir::jobmanager
