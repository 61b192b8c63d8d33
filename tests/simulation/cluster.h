#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/ha/leadership.h"
#include "taskmanager/taskmanager.h"
#include "tests/simulation/network.h"

namespace weir::sim {

inline constexpr const char* kStorageUrl = "s3://bucket/weir";

// Real JobManagers and TaskManagers, each a simulated process. In the place of the gRPC server and
// client it carries their sessions, by the same rules. It is never destroyed.
class Cluster {
 public:
  struct Shape {
    int jobmanagers = 1;
    int taskmanagers = 1;
    int slots_each = 1;
    bool elects = false;       // Otherwise the JobManager that starts last takes the job.
    int64_t memory_bytes = 0;  // Of each TaskManager.
  };

  struct Daemon {
    Process process;
    std::string id;                                      // Its successors have the same.
    std::unique_ptr<jobmanager::Leadership> leadership;  // Once a JobManager has started.
    taskmanager::TaskManager* taskmanager = nullptr;     // Once one has started.
    bool is_jobmanager = false;
    bool replaced = false;
  };

  Cluster(Network& network, Shape shape, std::string work_folder);

  const Shape& shape() const { return shape_; }

  // Those that are not dead.
  std::vector<Daemon*> daemons();

  // Starts another in the place of `daemon` after `delay`, whether or not that is dead.
  void Replace(Daemon& daemon, int64_t delay);

  // Does in `daemon`'s process what a stop signal does, up to its exit.
  static void Drain(Daemon& daemon, int64_t patience_ms);

  // Runs `request` in the leader's process, and does not wait for it. False if none leads.
  bool Ask(std::function<void(jobmanager::JobManager&)> request);

 private:
  void Start(const std::string& id, bool is_jobmanager, int64_t delay);
  Daemon* Leader();
  void RunJobManager(Daemon& daemon) const;
  void RunTaskManager(Daemon& daemon);
  void HoldSession(taskmanager::TaskManager& taskmanager, Daemon& leader);
  static void ServeSession(const jobmanager::Leadership& leadership,
                           const std::shared_ptr<Connection>& line, Process& client);

  Network& network_;
  const Shape shape_;
  const std::string work_folder_;
  std::deque<Daemon> daemons_;
};

}  // namespace weir::sim
