#pragma once

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/scheduler/slot_pool.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Decides how many slots a job runs on, like Flink's adaptive scheduler: all that its planned
// graph, `wanted`, needs, or as many as the cluster has.
class Scaler {
 public:
  // The arguments outlive the scaler.
  Scaler(const Clock& clock, const SlotPool& slots, const JobId& job,
         CheckpointCoordinator& checkpoints);

  // The free slots, plus the slots that the job holds.
  int available_slots() const { return slots_.free_slots() + slots_.HeldBy(job_); }

  // True for a few seconds before the first deployment, while more TaskManagers may still register.
  bool waits_for_all(Wakeup& wakeup) const { return !wakeup.Reached(wait_until_ms_); }
  void OnDeployed();

  // The number of slots to request now, which may be more than are available.
  int SlotsToAsk(const proto::JobGraph& wanted, Wakeup& wakeup) const;

  // For a job that runs on `slots` slots. If one of its TaskManagers is stopping, or more slots
  // have been free for a while, halts the job at a checkpoint. Returns true when it must be
  // redeployed.
  bool Move(const proto::JobGraph& wanted, int slots, Wakeup& wakeup);

 private:
  enum class Stage { kIdle, kHalting, kHalted };

  const Clock& clock_;
  const SlotPool& slots_;
  const JobId& job_;
  CheckpointCoordinator& checkpoints_;
  int64_t wait_until_ms_;
  Stage stage_ = Stage::kIdle;
  int on_offer_ = 0;  // The number of slots that the job could have at the last check.
  int64_t grow_at_ms_ = kMaxTime;
  int64_t leave_at_ms_ = kMinTime;
};

}  // namespace weir::jobmanager
