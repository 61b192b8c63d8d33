#pragma once

#include <functional>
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

// This TaskManager's part of one execution of a job: its tasks, the channels between them, and the
// links to the other TaskManagers. It runs from Start to Stop, and is joined before it is
// destroyed. Thread-safe.
class Deployment {
 public:
  struct Environment {
    std::string taskmanager;  // This one's id.
    std::string work_folder;
    std::shared_ptr<state::FileShelf>
        shelf;  // That of the job's last attempt here, if there was one.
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

  const std::shared_ptr<state::FileShelf>& shelf() const { return job_.shelf; }

  // Passes a checkpoint notice or a word on pace to the tasks.
  void OnMessage(const proto::ToTaskManager& message);

  // Clears the shelf of what completed checkpoint `id` has left behind. It blocks.
  void ClearShelf(CheckpointId id);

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
  void NoteFiles(const proto::ToJobManager::Acknowledge& acknowledge);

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
