#pragma once

#include <functional>
#include <optional>
#include <string>

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/store/journal.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// Holds a job's plan, and replaces it for an update or a rescale, one at a time:
//
//   planning ─▶ halting at a checkpoint ─▶ on trial ─▶ the new plan's first checkpoint
//                                              └─ any failure ─▶ rolling back
//
// Nothing is committed on trial, so the old plan can go on from where it halted. The trial is in
// the job's record, and the next JobManager carries it on.
class JobUpdater {
 public:
  using Done = std::function<void(const absl::Status&)>;

  // The references outlive it. The plans are those that the journal's record names.
  JobUpdater(Environment& environment, Journal& journal, CheckpointCoordinator& checkpoints,
             proto::JobPlan plan, proto::JobPlan replaced);

  const proto::JobPlan& plan() const { return plan_; }
  bool busy() const { return stage_ != Stage::kIdle; }
  bool on_trial() const { return journal_.head().on_trial(); }

  // Only while not busy. `graph` is valid, and state that it cannot take may be dropped.
  void Begin(const proto::JobGraph& graph, Libraries libraries, Done done);

  // Returns why, if the plan has changed. The job must then be deployed anew.
  std::optional<std::string> Advance(Wakeup& wakeup, bool running);

  // Only on trial. The job must be deployed anew.
  void RollBack(const std::string& cause);

  // The job is ending.
  void Abandon(const std::string& reason);
  // It has ended, and nobody will ask for its plan again.
  void ForgetPlans();

 private:
  enum class Stage {
    kIdle,
    kPlanning,
    kPlanned,
    kHalting,
    kHalted,
    kOnTrial,
    kCheckpointing,  // Still on trial.
    kTrialFailed,
    kRollingBack,
  };

  void StorePlan(Libraries libraries);
  void Halt();
  std::string BeginTrial();
  void AdvanceTrial(Wakeup& wakeup, bool running);
  void Finish(const absl::Status& outcome);

  Environment& environment_;
  Journal& journal_;
  CheckpointCoordinator& checkpoints_;
  proto::JobPlan plan_;
  proto::JobPlan other_;   // The one to come; on trial, the one to go back to.
  std::string next_name_;  // Of the file of the one to come.
  Stage stage_;
  Done done_;  // Empty for a change that an earlier JobManager began.
  std::optional<int64_t> due_ms_;
  std::string failure_;
};

}  // namespace weir::jobmanager
