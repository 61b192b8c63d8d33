#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

using SendToTaskManager =
    std::function<void(const std::string& taskmanager, const proto::ToTaskManager& message)>;

// One attempt at running a job: where its tasks are, and what each has said so far.
class Execution {
 public:
  struct Task {
    proto::TaskId id;
    std::string name;  // "uv[1]".
    std::string taskmanager;
    bool running = false;
    bool drained = false;
    CheckpointId committed;

    // Rates are measured from `baseline` to `report`, one to two seconds later.
    proto::TaskReport report;
    proto::TaskReport baseline;
    proto::TaskReport next_baseline;

    int pace_group = 0;                          // Zero unless it has others to keep pace with.
    std::optional<int64_t> pace;                 // Empty: it has nothing to read.
    std::optional<std::optional<int64_t>> told;  // The last pace that it was sent.
  };

  // Sends `deploy` to the TaskManagers of its slots.
  Execution(proto::Execution id, proto::ToTaskManager::Deploy deploy, SendToTaskManager send);

  const proto::Execution& id() const { return id_; }
  bool Is(const proto::Execution& execution) const;

  // Ordered by chain, then subtask.
  const std::vector<Task>& tasks() const { return tasks_; }
  bool all_running() const;
  bool all_drained() const;
  bool AllCommitted(CheckpointId id) const;

  // The position in tasks() of `id`, provided that it runs on `taskmanager`.
  std::optional<size_t> Find(const std::string& taskmanager, const proto::TaskId& id) const;

  // Takes note of what `message` says about the progress of tasks, and relays paces.
  void OnMessage(const std::string& taskmanager, const proto::ToJobManager& message);

  // Sends `message` to each TaskManager that may still run tasks.
  void Broadcast(proto::ToTaskManager message) const;

  // Tells the tasks to stop, unless they have been told. `failure` is the job's, if it has one.
  void Stop(const std::optional<std::string>& failure = std::nullopt);
  bool stopped() const { return hosts_.empty(); }

  // Returns whether tasks may have been running there.
  bool OnTaskManagerLost(const std::string& taskmanager) { return hosts_.erase(taskmanager) > 0; }

 private:
  void OnReport(const std::string& taskmanager, const proto::TaskReport& report);
  void OnTaskMessage(Task& task, const proto::ToJobManager& message);
  void RelayPace(int group);
  void Tell(Task& task, std::optional<int64_t> slowest_other);

  const proto::Execution id_;
  const SendToTaskManager send_;
  std::vector<Task> tasks_;
  std::vector<size_t> chain_starts_;  // Where each chain begins in `tasks_`, and then their end.
  std::set<std::string> hosts_;
  bool stopping_ = false;
};

}  // namespace weir::jobmanager
