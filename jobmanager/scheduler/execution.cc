#include "jobmanager/scheduler/execution.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/graph/topology.h"
#include "common/time/clock.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kRateSpanMs = 1'000;

std::map<int, int> AlignmentGroupSizes(const proto::JobGraph& graph) {
  std::map<int, int> sizes;
  for (const proto::Node& node : graph.nodes()) {
    sizes[node.source().pace_group()] += node.parallelism();
  }
  return sizes;
}

}  // namespace

Execution::Execution(proto::Execution id, proto::ToTaskManager::Deploy deploy,
                     SendToTaskManager send)
    : id_(std::move(id)), send_(std::move(send)) {
  const std::map<int, int> group_sizes = AlignmentGroupSizes(deploy.graph());
  for (const Chain& chain : Chains(deploy.graph())) {
    const int group = deploy.graph().nodes(chain.nodes.front()).source().pace_group();
    chain_starts_.push_back(tasks_.size());
    for (int subtask = 0; subtask < chain.parallelism; ++subtask) {
      Task& task = tasks_.emplace_back();
      task.id.set_chain(static_cast<int>(chain_starts_.size()) - 1);
      task.id.set_subtask(subtask);
      task.name = fmt::format("{}[{}]", chain.name, subtask);
      task.taskmanager = deploy.slots(subtask).taskmanager();
      task.alignment_group = group_sizes.at(group) > 1 ? group : 0;
      task.watermark = kMinTime;
      hosts_.insert(task.taskmanager);
    }
  }
  chain_starts_.push_back(tasks_.size());

  proto::ToTaskManager message;
  *message.mutable_deploy() = std::move(deploy);
  Broadcast(std::move(message));
}

bool Execution::Is(const proto::Execution& execution) const {
  return execution.epoch() == id_.epoch() && execution.attempt() == id_.attempt();
}

bool Execution::all_running() const { return std::ranges::all_of(tasks_, &Task::running); }

bool Execution::all_drained() const { return std::ranges::all_of(tasks_, &Task::drained); }

bool Execution::AllCommitted(CheckpointId id) const {
  return std::ranges::all_of(tasks_, [&](const Task& task) { return task.committed >= id; });
}

std::optional<size_t> Execution::Find(const std::string& taskmanager,
                                      const proto::TaskId& id) const {
  if (id.chain() < 0 || id.chain() >= std::ssize(chain_starts_) - 1 || id.subtask() < 0) {
    return std::nullopt;
  }
  const size_t index = chain_starts_[id.chain()] + id.subtask();
  if (index >= chain_starts_[id.chain() + 1] || tasks_[index].taskmanager != taskmanager) {
    return std::nullopt;
  }
  return index;
}

void Execution::OnMessage(const std::string& taskmanager, const proto::ToJobManager& message) {
  if (message.has_reports()) {
    for (const proto::TaskReport& report : message.reports().tasks()) OnReport(taskmanager, report);
  } else if (message.has_stopped()) {
    if (stopping_) hosts_.erase(taskmanager);
  } else if (const std::optional<size_t> index = Find(taskmanager, message.task())) {
    OnTaskMessage(tasks_[*index], message);
  }
}

void Execution::OnReport(const std::string& taskmanager, const proto::TaskReport& report) {
  const std::optional<size_t> index = Find(taskmanager, report.task());
  if (!index) return;
  Task& task = tasks_[*index];
  task.report = report;
  if (!stopping_ && report.elapsed_ms() - task.next_baseline.elapsed_ms() >= kRateSpanMs) {
    task.baseline = std::exchange(task.next_baseline, report);
  }
}

void Execution::OnTaskMessage(Task& task, const proto::ToJobManager& message) {
  if (message.has_running()) {
    task.running = true;
    AlignWatermarks(task.alignment_group);
  } else if (message.has_pace()) {
    task.watermark.reset();
    if (message.pace().has_watermark()) task.watermark = message.pace().watermark();
    AlignWatermarks(task.alignment_group);
  } else if (message.has_drained()) {
    task.drained = true;
  } else if (message.has_committed()) {
    task.committed = std::max(task.committed, CheckpointId(message.committed().checkpoint()));
  }
}

void Execution::AlignWatermarks(int group) {
  if (group == 0 || stopping_) return;
  // Each task is sent the lowest watermark of the others. For the slowest, that is the second
  // lowest.
  const Task* slowest = nullptr;
  const Task* runner_up = nullptr;
  for (const Task& task : tasks_) {
    if (task.alignment_group != group || !task.watermark) continue;
    if (slowest == nullptr || *task.watermark < *slowest->watermark) {
      runner_up = std::exchange(slowest, &task);
    } else if (runner_up == nullptr || *task.watermark < *runner_up->watermark) {
      runner_up = &task;
    }
  }
  for (Task& task : tasks_) {
    if (task.alignment_group != group || !task.running) continue;
    const Task* other = &task == slowest ? runner_up : slowest;
    Tell(task, other == nullptr ? std::nullopt : other->watermark);
  }
}

void Execution::Tell(Task& task, std::optional<int64_t> slowest_other) {
  if (task.told && *task.told == slowest_other) return;
  task.told.emplace(slowest_other);
  proto::ToTaskManager message;
  *message.mutable_execution() = id_;
  *message.mutable_pace()->mutable_task() = task.id;
  if (slowest_other) message.mutable_pace()->set_slowest_other(*slowest_other);
  send_(task.taskmanager, message);
}

void Execution::Broadcast(proto::ToTaskManager message) const {
  *message.mutable_execution() = id_;
  for (const std::string& taskmanager : hosts_) send_(taskmanager, message);
}

void Execution::Stop(const std::optional<std::string>& failure) {
  if (std::exchange(stopping_, true)) return;
  proto::ToTaskManager message;
  proto::ToTaskManager::Stop& stop = *message.mutable_stop();
  if (failure) stop.set_failure(*failure);
  Broadcast(std::move(message));
  // Tasks that have stopped have no rates.
  for (Task& task : tasks_) {
    task.baseline = proto::TaskReport();
    task.next_baseline = proto::TaskReport();
  }
}

}  // namespace weir::jobmanager
