#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/net/security.h"
#include "proto/control.pb.h"

namespace weir::taskmanager {

struct TaskManagerOptions {
  std::string id;
  int slots = 1;
  int64_t memory_bytes = 0;  // Zero: a default that follows the process's memory limit.
  std::string work_dir;      // For local copies of state. Empty: the system's temporary folder.
  // HOST:PORT for rows from other TaskManagers; port 0 picks a free one. Empty: no port is opened,
  // and a job has to run here alone.
  std::string listen;
  std::string advertise_host;  // Empty: the host of `listen`.
  Security security;
  bool runs_plugins = true;   // Otherwise a job that has any fails when it is deployed here.
  bool logs_failures = true;  // False if a JobManager in this process logs the same failures.
};

// Runs the tasks that a JobManager deploys on it. It does not know how control messages are
// transported: JobManagerClient uses gRPC, and `weir run` uses function calls.
//
// Thread-safe. No call blocks, apart from Drain and the destructor, which stops every task.
class TaskManager {
 public:
  // Must not block. It is called from several threads, one at a time.
  using Send = std::function<void(proto::ToJobManager)>;

  struct Metrics {
    bool registered = false;
    int slots = 0;
    int64_t memory_bytes = 0;
    // Each job that runs here, and the latest reports of its tasks here.
    std::vector<std::pair<proto::JobGraph, std::vector<proto::TaskReport>>> jobs;
  };

  static absl::StatusOr<std::unique_ptr<TaskManager>> Start(TaskManagerOptions options);

  virtual ~TaskManager() = default;

  // Begins a session by sending Register.
  virtual void OnConnected(Send send) = 0;

  virtual void OnMessage(proto::ToTaskManager message) = 0;

  // Ends the session and stops its tasks. Once this returns, `send` is not called again.
  virtual void OnDisconnected() = 0;

  // For a graceful shutdown: asks the JobManager to checkpoint the jobs and move them elsewhere, so
  // that no row is processed twice. Returns false if some are still here after `timeout_ms`.
  virtual bool Drain(int64_t timeout_ms) = 0;

  virtual Metrics metrics() const = 0;
};

}  // namespace weir::taskmanager
