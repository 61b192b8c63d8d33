#include "jobmanager/scheduler/slot_pool.h"

#include <algorithm>
#include <tuple>

namespace weir::jobmanager {
namespace {

void MoveToLastHosts(const std::vector<std::string>& last, std::vector<SlotPool::Slot>& slots) {
  const auto is_home = [&](size_t index) {
    return index < last.size() && slots[index].taskmanager() == last[index];
  };
  for (size_t index = 0; index < std::min(last.size(), slots.size()); ++index) {
    for (size_t other = 0; other < slots.size() && !is_home(index); ++other) {
      if (!is_home(other) && slots[other].taskmanager() == last[index])
        slots[index].Swap(&slots[other]);
    }
  }
}

}  // namespace

void SlotPool::Add(const std::string& taskmanager, const std::string& data_address, int slots) {
  hosts_[taskmanager] = {.data_address = data_address, .free = slots};
}

void SlotPool::Remove(const std::string& taskmanager) { hosts_.erase(taskmanager); }

void SlotPool::Retire(const std::string& taskmanager) {
  Host& host = hosts_.at(taskmanager);
  host.retired = true;
  host.free = 0;
}

bool SlotPool::HoldsRetired(const JobId& job) const {
  return std::ranges::any_of(hosts_, [&](const auto& entry) {
    return entry.second.retired && entry.second.held.contains(job);
  });
}

bool SlotPool::Holds(const JobId& job, const std::string& taskmanager) const {
  return hosts_.at(taskmanager).held.contains(job);
}

std::optional<std::vector<SlotPool::Slot>> SlotPool::Allocate(const JobId& job, int count) {
  const std::vector<std::string> last = std::move(last_hosts_[job]);
  Release(job);
  if (free_slots() < count) {
    last_hosts_[job] = last;
    return std::nullopt;
  }
  const auto cost = [&](const auto& entry) {
    const Host& host = entry.second;
    const auto held = host.held.find(job);
    return std::tuple(host.free == 0, held == host.held.end() ? 0 : held->second,
                      std::ranges::find(last, entry.first) == last.end(), -host.free);
  };
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) {
    auto& [taskmanager, host] = *std::ranges::min_element(hosts_, {}, cost);
    --host.free;
    ++host.held[job];
    slot.set_taskmanager(taskmanager);
    slot.set_data_address(host.data_address);
  }
  MoveToLastHosts(last, slots);
  for (const Slot& slot : slots) last_hosts_[job].push_back(slot.taskmanager());
  return slots;
}

void SlotPool::Release(const JobId& job) {
  last_hosts_.erase(job);
  for (auto& [taskmanager, host] : hosts_) {
    if (const auto held = host.held.extract(job); held && !host.retired) host.free += held.mapped();
  }
}

int SlotPool::free_slots() const {
  int free = 0;
  for (const auto& [taskmanager, host] : hosts_) free += host.free;
  return free;
}

int SlotPool::HeldBy(const JobId& job) const {
  int count = 0;
  for (const auto& [taskmanager, host] : hosts_) {
    if (host.retired) continue;
    if (const auto held = host.held.find(job); held != host.held.end()) count += held->second;
  }
  return count;
}

}  // namespace weir::jobmanager
