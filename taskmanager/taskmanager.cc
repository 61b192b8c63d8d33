#include "taskmanager/taskmanager.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/base/worker.h"
#include "common/net/tls.h"
#include "operators/plugin/job_plugins.h"
#include "state/store/work_folder.h"
#include "taskmanager/deployment.h"
#include "taskmanager/exchange/grpc_exchange.h"

namespace weir::taskmanager {
namespace {

// How long a peer's stream waits for the deployment that it belongs to.
constexpr std::chrono::seconds kDeployWait(10);

// How long a crashing process waits for the JobManager to disconnect, which confirms the report.
constexpr std::chrono::seconds kDisconnectWait(3);

// How long a stopped job's local recovery cache is kept, in case the job is redeployed here.
constexpr int64_t kRetainCacheMs = 30'000;

struct RetainedCache {
  std::shared_ptr<state::LocalRecoveryCache> recovery_cache;
  int64_t since_ms = 0;
};

// Sends to the JobManager during one session. Messages from tasks that outlive the session are
// dropped, so that they never reach the next session.
class Session {
 public:
  explicit Session(TaskManager::Send send) : send_(std::move(send)) {}

  void Send(proto::ToJobManager message) {
    const std::lock_guard lock(mutex_);
    if (send_) send_(std::move(message));
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    send_ = nullptr;
  }

 private:
  std::mutex mutex_;
  TaskManager::Send send_ ABSL_GUARDED_BY(mutex_);
};

std::strong_ordering Compare(const proto::Execution& left, const proto::Execution& right) {
  return std::pair(left.epoch(), left.attempt()) <=> std::pair(right.epoch(), right.attempt());
}

// The TaskManager logs failures too, since the JobManager may never receive the message, or may
// report another task's failure as the cause.
void LogFailure(const std::string& job, const proto::ToJobManager& message) {
  if (message.failed().permanent()) {
    log::Error("Job {}: a task has failed: {}", job, message.failed().message());
  } else if (message.has_failed()) {
    log::Warning("Job {}: a task has to restart: {}", job, message.failed().message());
  } else if (message.has_decline()) {
    log::Warning("Job {}: a task cannot write checkpoint {}: {}", job,
                 message.decline().checkpoint(), message.decline().reason());
  }
}

class RunningTaskManager final : public TaskManager {
 public:
  RunningTaskManager(TaskManagerOptions options, std::unique_ptr<state::WorkFolder> work_folder)
      : options_(std::move(options)),
        work_folder_(std::move(work_folder)),
        memory_(options_.memory_bytes, options_.slots) {}

  ~RunningTaskManager() override {
    OnDisconnected();
    {
      const std::lock_guard lock(mutex_);
      exiting_ = true;
    }
    changed_.notify_all();
    heartbeat_thread_.join();
    cleanup_.Drain();
    server_.reset();
  }

  absl::Status Listen() {
    if (options_.listen.empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(
        server_, ExchangeServer::Start(options_.listen, options_.security,
                                       [this](const proto::Frame::Hello& hello,
                                              FrameStream& stream) { Accept(hello, stream); }));
    const std::string host = options_.advertise_host.empty()
                                 ? options_.listen.substr(0, options_.listen.rfind(':'))
                                 : options_.advertise_host;
    WEIR_RETURN_IF_ERROR(CheckCertificateNames(options_.security, host));
    data_address_ = fmt::format("{}:{}", host, server_->port());
    log::Info("TaskManager {} has {} and {} of memory, and takes rows at {}", options_.id,
              Counted(options_.slots, "slot"), FormatBytes(options_.memory_bytes), data_address_);
    return absl::OkStatus();
  }

  void OnConnected(Send send) override {
    proto::ToJobManager message;
    proto::ToJobManager::Register& registration = *message.mutable_registration();
    registration.set_id(options_.id);
    registration.set_data_address(data_address_);
    registration.set_slots(options_.slots);
    registration.set_memory_bytes(options_.memory_bytes);
    registration.set_process_id(getpid());
    registration.set_incarnation(incarnation_);
    registration.set_machine_cores(static_cast<int>(std::thread::hardware_concurrency()));
    registration.set_machine_memory_bytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));

    const std::lock_guard lock(mutex_);
    session_ = std::make_shared<Session>(std::move(send));
    session_->Send(std::move(message));
    if (leaving_) SendLeaving();
  }

  void OnMessage(proto::ToTaskManager message) override {
    const std::lock_guard lock(mutex_);
    if (!session_) return;
    if (message.has_registered()) {
      heartbeat_every_ = std::chrono::milliseconds(message.registered().heartbeat_interval_ms());
      changed_.notify_all();
    } else if (message.has_deploy()) {
      Deploy(message.execution(), std::move(*message.mutable_deploy()));
    } else if (message.has_stop()) {
      Stop(message.execution(), message.stop());
    } else if (const std::shared_ptr<Deployment> deployment = Find(message.execution())) {
      deployment->OnMessage(message);
      if (message.has_complete()) {
        cleanup_.Post([deployment, id = CheckpointId(message.complete().checkpoint())] {
          deployment->PruneRecoveryCache(id);
        });
      }
    }
  }

  void OnDisconnected() override {
    const std::lock_guard lock(mutex_);
    if (!session_) return;
    std::exchange(session_, nullptr)->Close();
    heartbeat_every_ = {};
    while (!deployments_.empty()) StopDeployment(deployments_.begin()->second);
    changed_.notify_all();
  }

  bool Drain(int64_t timeout_ms) override {
    std::unique_lock lock(mutex_);
    leaving_ = true;
    if (!session_) return true;
    SendLeaving();
    // Wait for the JobManager to end the session. Only it knows that no deployment is in flight.
    const auto ended = [this, told = session_] { return session_ != told; };
    changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms), ended);
    return deployments_.empty();
  }

  Metrics metrics() const override {
    const std::lock_guard lock(mutex_);
    Metrics metrics = {heartbeat_every_.count() > 0, options_.slots, options_.memory_bytes};
    for (const auto& [job, deployment] : deployments_) {
      metrics.jobs.emplace_back(deployment->graph(), deployment->LatestReports());
    }
    return metrics;
  }

 private:
  void SendLeaving() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    proto::ToJobManager message;
    message.mutable_leaving();
    session_->Send(std::move(message));
  }

  std::shared_ptr<Deployment> Find(const proto::Execution& execution) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto found = deployments_.find(execution.job_id());
    if (found == deployments_.end()) return nullptr;
    return Compare(found->second->execution(), execution) == 0 ? found->second : nullptr;
  }

  void Deploy(const proto::Execution& execution, proto::ToTaskManager::Deploy deploy)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (const auto old = deployments_.find(execution.job_id()); old != deployments_.end()) {
      if (Compare(old->second->execution(), execution) >= 0) return;
      StopDeployment(old->second);
    }
    log::Info("Starting attempt {} of job {} ({}) {}", execution.attempt(), deploy.graph().name(),
              execution.job_id(),
              deploy.restored_checkpoint() == 0
                  ? "from the beginning"
                  : fmt::format("from checkpoint {}", deploy.restored_checkpoint()));
    if (!options_.runs_plugins && !deploy.graph().plugins().empty()) {
      return Refuse(execution,
                    Unmet("the job has plug-ins, and this TaskManager runs with --plugins off"));
    }
    if (!work_folder_->Exists()) ReplaceWorkFolder();
    const auto retained = retained_caches_.extract(execution.job_id());
    const auto send = [session = session_, logs = options_.logs_failures,
                       job = deploy.graph().name()](proto::ToJobManager message) {
      if (logs) LogFailure(job, message);
      session->Send(std::move(message));
    };
    absl::StatusOr<std::shared_ptr<Deployment>> deployment =
        Deployment::Start(execution, std::move(deploy),
                          {.taskmanager = options_.id,
                           .work_folder = work_folder_->path(),
                           .recovery_cache = retained ? retained.mapped().recovery_cache : nullptr,
                           .memory = &memory_,
                           .clock = &SystemClock(),
                           .security = options_.security,
                           .send = send});
    if (!deployment.ok()) return Refuse(execution, deployment.status());
    deployments_[execution.job_id()] = *std::move(deployment);
    changed_.notify_all();
  }

  // If that fails, tasks with state fail and restart, and their next deployment tries again.
  void ReplaceWorkFolder() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    absl::StatusOr<std::unique_ptr<state::WorkFolder>> folder =
        state::WorkFolder::Create(options_.work_dir);
    log::Warning("The work folder {} has been removed; {}", work_folder_->path(),
                 folder.ok() ? (*folder)->path() + " takes its place" : MessageOf(folder.status()));
    if (folder.ok()) work_folder_ = *std::move(folder);
  }

  void Refuse(const proto::Execution& execution, const absl::Status& why)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    proto::ToJobManager message;
    *message.mutable_execution() = execution;
    message.mutable_failed()->set_message(Printable(MessageOf(why)));
    message.mutable_failed()->set_permanent(true);
    session_->Send(std::move(message));
  }

  void Stop(const proto::Execution& execution, const proto::ToTaskManager::Stop& stop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const std::shared_ptr<Deployment> deployment = Find(execution);
    if (stop.has_failure() && options_.logs_failures) {
      log::Error("Job {}: FAILED: {}", deployment ? deployment->graph().name() : execution.job_id(),
                 stop.failure());
    }
    if (deployment) StopDeployment(deployment);
    proto::ToJobManager message;
    *message.mutable_execution() = execution;
    message.mutable_stopped();
    cleanup_.Post([session = session_, message] { session->Send(message); });
  }

  // Does not wait for the tasks to end. The next attempt shares no file with this one.
  void StopDeployment(std::shared_ptr<Deployment> deployment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const proto::Execution& execution = deployment->execution();
    log::Info("Stopping attempt {} of job {}", execution.attempt(), execution.job_id());
    deployments_.erase(execution.job_id());
    retained_caches_[execution.job_id()] = {deployment->recovery_cache(), SystemClock().SteadyMs()};
    deployment->Stop();
    cleanup_.Post([deployment = std::move(deployment)] {
      deployment->Join();
      deployment->SendReports();
    });
  }

  void Accept(const proto::Frame::Hello& hello, FrameStream& stream) {
    std::shared_ptr<Deployment> deployment;
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kDeployWait, [&] {
        deployment = Find(hello.execution());
        return deployment || exiting_;
      });
    }
    if (deployment) deployment->Accept(hello.taskmanager(), stream);
  }

  void ReportCrash(const operators::Crash& crash) {
    std::unique_lock lock(mutex_);
    if (!session_) return;
    operators::RunningJobs jobs;
    for (const auto& [job, each] : deployments_)
      jobs.emplace_back(each->execution(), &each->graph());
    proto::ToJobManager message;
    *message.mutable_crashed() = operators::FindSuspects(crash, jobs);
    session_->Send(std::move(message));
    changed_.wait_for(lock, kDisconnectWait, [this, told = session_] { return session_ != told; });
  }

  void DropExpiredCaches() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (auto retained = retained_caches_.begin(); retained != retained_caches_.end();) {
      if (SystemClock().SteadyMs() - retained->second.since_ms < kRetainCacheMs) {
        ++retained;
        continue;
      }
      cleanup_.Post([last_owner = std::move(retained->second.recovery_cache)] {});
      retained = retained_caches_.erase(retained);
    }
  }

  void SendHeartbeats() {
    NameThisThread("heartbeat");
    std::unique_lock lock(mutex_);
    while (!exiting_) {
      if (heartbeat_every_.count() <= 0) {
        changed_.wait(lock);
        continue;
      }
      DropExpiredCaches();
      int64_t state_bytes = 0;
      for (const auto& [job, deployment] : deployments_) state_bytes += deployment->SendReports();
      proto::ToJobManager message;
      message.mutable_heartbeat()->set_state_memory_bytes(state_bytes);
      session_->Send(std::move(message));
      changed_.wait_for(lock, std::chrono::milliseconds(heartbeat_every_));
    }
  }

  const TaskManagerOptions options_;
  std::unique_ptr<state::WorkFolder> work_folder_ ABSL_GUARDED_BY(mutex_);
  const uint64_t incarnation_ = RandomBits();
  state::MemoryBudget memory_;
  std::unique_ptr<ExchangeServer> server_;
  std::string data_address_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Session> session_ ABSL_GUARDED_BY(mutex_);
  std::chrono::milliseconds heartbeat_every_ ABSL_GUARDED_BY(mutex_){};  // Zero: not registered.
  std::map<std::string, std::shared_ptr<Deployment>> deployments_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, RetainedCache> retained_caches_ ABSL_GUARDED_BY(mutex_);
  bool leaving_ ABSL_GUARDED_BY(mutex_) = false;
  bool exiting_ ABSL_GUARDED_BY(mutex_) = false;

  Worker cleanup_{"cleanup"};  // Runs whatever may block, such as joining tasks and deleting files.
  std::thread heartbeat_thread_{[this] { SendHeartbeats(); }};
  const operators::CrashWatch crash_watch_{
      [this](const operators::Crash& crash) { ReportCrash(crash); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<TaskManager>> TaskManager::Start(TaskManagerOptions options) {
  if (options.memory_bytes == 0) options.memory_bytes = state::DefaultMemoryBytes();
  if (options.slots < 1) return Invalid("a TaskManager needs at least one slot");
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<state::WorkFolder> folder,
                        state::WorkFolder::Create(options.work_dir));
  auto taskmanager = std::make_unique<RunningTaskManager>(std::move(options), std::move(folder));
  WEIR_RETURN_IF_ERROR(taskmanager->Listen());
  return taskmanager;
}

}  // namespace weir::taskmanager
