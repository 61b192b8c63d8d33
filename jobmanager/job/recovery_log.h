#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/time/clock.h"
#include "jobmanager/store/journal.h"
#include "proto/control.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

struct TaskManagerLoss {
  std::string taskmanager;
  std::string cause;
  int64_t heard_ms = 0;           // The steady time of its last message.
  bool unreported_crash = false;  // Its connection closed, and it had not reported a crash.
};

// Keeps the history of a job's restarts and takeovers in its journal: the cause of each, how long
// its steps took, and where the sources resumed. `weir status` and the dashboard show it.
class RecoveryLog {
 public:
  // The arguments outlive the log.
  RecoveryLog(const Clock& clock, Journal& journal) : clock_(clock), journal_(journal) {}

  // Opens a new entry. An entry that is still open stays unfinished.
  void Begin(RecoveryKind kind, const std::string& cause);

  // Both need a restart in progress. AttributeTo makes `loss` its cause. DiscardRestart removes it,
  // because the job fails instead.
  void AttributeTo(const TaskManagerLoss& loss);
  void DiscardRestart();

  // These two do nothing unless an entry is open. OnRunning closes the entry and, if it is a
  // restart, returns how long the recovery took.
  void OnDeployed(const proto::ToTaskManager::Deploy& deploy);
  std::optional<int64_t> OnRunning();

 private:
  const Clock& clock_;
  Journal& journal_;
  proto::Restart* open_ = nullptr;  // The entry of the recovery in progress, if any.
  RecoveryKind kind_ = RecoveryKind::kRestart;
  int64_t began_ms_ = 0;  // On the steady clock.
};

}  // namespace weir::jobmanager
