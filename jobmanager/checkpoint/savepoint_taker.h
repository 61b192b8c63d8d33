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
// The copy runs in its own background lane, so it delays no checkpoint or restart. For a stop with
// savepoint, the tasks halt at the checkpoint, and resume if the savepoint fails.
class SavepointTaker {
 public:
  // The references outlive the taker. It calls `stop` to end a job that is halted at its savepoint.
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
