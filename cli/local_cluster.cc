#include "cli/local_cluster.h"

#include <utility>

namespace weir::cli {

absl::StatusOr<std::unique_ptr<LocalCluster>> LocalCluster::Start(const Options& options) {
  // A TaskManager in this process cannot be lost, and there would be no other to turn to.
  const jobmanager::Policy policy = {.heartbeat_timeout_ms = kMaxTime,
                                     .max_retries = 3,
                                     .resume_on_submit = true,
                                     .logs_failures = false};
  WEIR_ASSIGN_OR_RETURN(auto jobmanager, jobmanager::JobManager::Open(options.storage, policy));
  WEIR_ASSIGN_OR_RETURN(auto taskmanager,
                        taskmanager::TaskManager::Start({.id = "local",
                                                         .slots = options.slots,
                                                         .memory_bytes = options.memory_bytes,
                                                         .work_dir = options.work_dir,
                                                         .logs_failures = false}));
  return std::unique_ptr<LocalCluster>(
      new LocalCluster(std::move(jobmanager), std::move(taskmanager)));
}

LocalCluster::LocalCluster(std::unique_ptr<jobmanager::JobManager> jobmanager,
                           std::unique_ptr<taskmanager::TaskManager> taskmanager)
    : jobmanager_(std::move(jobmanager)), taskmanager_(std::move(taskmanager)) {
  jobmanager_->Start();
  const jobmanager::SessionId session = jobmanager_->Connect(
      {.send = [this](const proto::ToTaskManager& message) { taskmanager_->OnMessage(message); },
       .close = [this] { taskmanager_->OnDisconnected(); }});
  taskmanager_->OnConnected([this, session](proto::ToJobManager message) {
    jobmanager_->Deliver(session, std::move(message));
  });
}

LocalCluster::~LocalCluster() {
  jobmanager_->Stop();
  taskmanager_->OnDisconnected();
}

}  // namespace weir::cli
