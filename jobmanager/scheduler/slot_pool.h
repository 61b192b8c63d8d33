#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "proto/control.pb.h"

namespace weir::jobmanager {

// Which job holds how many of each TaskManager's slots.
class SlotPool {
 public:
  using Slot = proto::ToTaskManager::Deploy::Slot;

  void Add(const std::string& taskmanager, const std::string& data_address, int slots);

  // Removes all of the TaskManager's slots, including those in use.
  void Remove(const std::string& taskmanager);

  // For a TaskManager that is stopping: its slots are no longer allocated, or counted by HeldBy.
  void Retire(const std::string& taskmanager);
  bool HoldsRetired(const JobId& job) const;
  bool Holds(const JobId& job, const std::string& taskmanager) const;

  // Releases the job's slots, and then allocates `count`, or none if fewer are free. They are
  // spread over as many TaskManagers as possible, the emptiest first. Where possible, slot i
  // returns to its last TaskManager, for local recovery.
  std::optional<std::vector<Slot>> Allocate(const JobId& job, int count);
  void Release(const JobId& job);

  int free_slots() const;
  int HeldBy(const JobId& job) const;
  int FreeSlotsOf(const std::string& taskmanager) const { return hosts_.at(taskmanager).free; }

 private:
  struct Host {
    std::string data_address;
    int free = 0;
    bool retired = false;
    std::map<JobId, int> held;
  };

  std::map<std::string, Host> hosts_;
  std::map<JobId, std::vector<std::string>> last_hosts_;  // By slot.
};

}  // namespace weir::jobmanager
