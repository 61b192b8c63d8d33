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

  // The slots go with it, whoever holds them.
  void Remove(const std::string& taskmanager);

  // None of its slots is given out any more, and those that are held no longer count.
  void Retire(const std::string& taskmanager);
  bool HoldsRetired(const JobId& job) const;
  bool Holds(const JobId& job, const std::string& taskmanager) const;

  // Gives up what `job` holds, then takes `count` slots, or none if fewer are free. They are spread
  // over as many TaskManagers as possible, the emptiest first. Where that allows, a slot is on the
  // TaskManager that had it last, which may still have its state.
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
