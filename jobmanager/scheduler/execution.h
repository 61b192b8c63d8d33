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

// One attempt at running a job: where its tasks run, and what each has reported.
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

    int alignment_group = 0;           // Zero: the task takes no part in watermark alignment.
    std::optional<int64_t> watermark;  // Empty while the task has nothing to read.
    std::optional<std::optional<int64_t>> told;  // The last watermark that the task was sent.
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

  // Updates the tasks' progress from `message`, and forwards watermarks for alignment.
  void OnMessage(const std::string& taskmanager, const proto::ToJobManager& message);

  // Sends `message` to each TaskManager that may still run tasks.
  void Broadcast(proto::ToTaskManager message) const;

  // Tells the tasks to stop, once. `failure` is the cause, if the job has failed.
  void Stop(const std::optional<std::string>& failure = std::nullopt);
  bool stopped() const { return hosts_.empty(); }

  // Returns whether tasks may have been running there.
  bool OnTaskManagerLost(const std::string& taskmanager) { return hosts_.erase(taskmanager) > 0; }

 private:
  void OnReport(const std::string& taskmanager, const proto::TaskReport& report);
  void OnTaskMessage(Task& task, const proto::ToJobManager& message);
  void AlignWatermarks(int group);
  void Tell(Task& task, std::optional<int64_t> slowest_other);

  const proto::Execution id_;
  const SendToTaskManager send_;
  std::vector<Task> tasks_;
  // The index in `tasks_` of each chain's first task, and finally tasks_.size().
  std::vector<size_t> chain_starts_;
  std::set<std::string> hosts_;
  bool stopping_ = false;
};

}  // namespace weir::jobmanager
