#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/graph/topology.h"
#include "common/net/security.h"
#include "proto/control.pb.h"
#include "taskmanager/exchange/link.h"
#include "taskmanager/task/task.h"

namespace weir::taskmanager {

// This TaskManager's part of one attempt of a job: its tasks, the channels between them, and the
// links to other TaskManagers. Call Stop and Join before destroying it. Thread-safe.
class Deployment {
 public:
  struct Environment {
    std::string taskmanager;  // This one's id.
    std::string work_folder;
    // From the job's previous attempt on this TaskManager, if there was one.
    std::shared_ptr<state::LocalRecoveryCache> recovery_cache;
    state::MemoryBudget* memory = nullptr;
    const Clock* clock = nullptr;
    Security security;
    Task::Send send;
  };

  // Returns at once: the tasks restore their state on their own threads.
  static absl::StatusOr<std::shared_ptr<Deployment>> Start(proto::Execution execution,
                                                           proto::ToTaskManager::Deploy deploy,
                                                           Environment environment);

  const proto::Execution& execution() const { return execution_; }
  const proto::JobGraph& graph() const { return job_.graph; }

  const std::shared_ptr<state::LocalRecoveryCache>& recovery_cache() const {
    return job_.recovery_cache;
  }

  // Passes a message about a checkpoint or about watermark alignment to the tasks.
  void OnMessage(const proto::ToTaskManager& message);

  // Deletes the local copies of files that completed checkpoint `id` does not use. It blocks.
  void PruneRecoveryCache(CheckpointId id);

  // Serves the stream that `peer` has dialled, until it breaks or the deployment stops.
  void Accept(const std::string& peer, FrameStream& stream);

  std::vector<proto::TaskReport> LatestReports() const;

  // Sends the tasks' latest reports, and returns the memory that their state takes.
  int64_t SendReports() const;

  // Tells the tasks to stop, and returns at once. Join then waits until nothing runs.
  void Stop();
  void Join();

 private:
  Deployment(proto::Execution execution, Environment environment);

  void CreateTasks();
  void Connect(int index, const Channel& channel, const Origin& origin);
  Link& LinkTo(int slot);
  void DialPeers();
  void Send(proto::ToJobManager message) const;
  void RememberFiles(const proto::ToJobManager::Acknowledge& acknowledge);

  const proto::Execution execution_;
  const Environment environment_;
  operators::JobContext job_;
  std::vector<proto::ToTaskManager::Deploy::Slot> slots_;

  // None of these changes after Start.
  std::vector<std::unique_ptr<Task>> tasks_;
  std::map<std::pair<int, int>, Task*> task_of_;        // By node and subtask.
  std::map<std::string, std::unique_ptr<Link>> links_;  // By peer.
  std::vector<std::thread> dialers_;

  std::mutex mutex_;
  std::map<CheckpointId, std::set<std::string>> acknowledged_files_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::taskmanager
