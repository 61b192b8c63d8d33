#pragma once

#include <functional>

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/store/journal.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Takes one job's savepoints:
//
//   a checkpoint ─▶ every task commits it ─▶ a copy
//
// The copy has a lane of its own, so checkpoints and restarts go on beside it. For a stop, the
// checkpoint halts the tasks, and they go on if no savepoint comes of it.
class SavepointTaker {
 public:
  // The references outlive it. `stop` is called to end the job, which is halted at the savepoint.
  SavepointTaker(Environment& environment, Journal& journal, CheckpointCoordinator& checkpoints,
                 std::function<void(const proto::Savepoint&)> stop);

  void Take(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply);

 private:
  void Copy(const proto::SavepointRequest& request, CheckpointId id, Reply<proto::Savepoint> reply);
  absl::StatusOr<proto::Savepoint> Stop(CheckpointId id, absl::StatusOr<proto::Savepoint> copied);

  Environment& environment_;
  Journal& journal_;
  CheckpointCoordinator& checkpoints_;
  const std::function<void(const proto::Savepoint&)> stop_;
};

}  // namespace weir::jobmanager
