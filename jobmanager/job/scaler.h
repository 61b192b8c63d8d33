#pragma once

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/scheduler/slot_pool.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Decides how many slots one job runs on: all that it wants or, while the cluster is short, as many
// as there are. `wanted` is the graph of the job's plan throughout.
class Scaler {
 public:
  // The arguments outlive it.
  Scaler(const Clock& clock, const SlotPool& slots, const JobId& job,
         CheckpointCoordinator& checkpoints);

  // Those that are free, or the job's own.
  int available_slots() const { return slots_.free_slots() + slots_.HeldBy(job_); }

  // True in the job's first moments with this JobManager, unless it has been deployed: TaskManagers
  // may be on their way, so it does not yet settle for less.
  bool patient(Wakeup& wakeup) const { return !wakeup.Reached(patient_until_ms_); }
  void OnDeployed();

  // How many to deploy on now. It may be more than are available.
  int SlotsToAsk(const proto::JobGraph& wanted, Wakeup& wakeup) const;

  // For a job that runs on `slots`. Once some of them are retired, or more have been available for
  // a moment, halts it at a checkpoint, and then returns true: it is to be deployed anew.
  bool Move(const proto::JobGraph& wanted, int slots, Wakeup& wakeup);

 private:
  enum class Stage { kIdle, kHalting, kHalted };

  const Clock& clock_;
  const SlotPool& slots_;
  const JobId& job_;
  CheckpointCoordinator& checkpoints_;
  int64_t patient_until_ms_;
  Stage stage_ = Stage::kIdle;
  int on_offer_ = 0;  // The slots that it could have when it last looked.
  int64_t grow_at_ms_ = kMaxTime;
  int64_t leave_at_ms_ = kMinTime;
};

}  // namespace weir::jobmanager
