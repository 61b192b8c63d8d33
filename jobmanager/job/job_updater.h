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
// The trial lasts until the new plan's first checkpoint. No output is committed before that, so a
// rollback can resume the old plan where it halted. The trial is stored in the job's record, and
// survives a JobManager failover.
class JobUpdater {
 public:
  using Done = std::function<void(const absl::Status&)>;

  // The references outlive the updater. The plans are the two that the job's record names.
  JobUpdater(Environment& environment, Journal& journal, CheckpointCoordinator& checkpoints,
             proto::JobPlan plan, proto::JobPlan replaced);

  const proto::JobPlan& plan() const { return plan_; }
  bool busy() const { return stage_ != Stage::kIdle; }
  bool on_trial() const { return journal_.head().on_trial(); }

  // Must not be called while busy(). `graph` is valid, and may drop incompatible state.
  void Begin(const proto::JobGraph& graph, Libraries libraries, Done done);

  // If the plan has just changed, returns the reason. The caller must then redeploy the job.
  std::optional<std::string> Advance(Wakeup& wakeup, bool running);

  // Must be called on trial. The caller must then redeploy the job.
  void RollBack(const std::string& cause);

  // Fails any change in progress, because the job is terminating.
  void Cancel(const std::string& reason);
  // Frees the plans of an archived job.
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
  void Answer(const absl::Status& outcome);

  Environment& environment_;
  Journal& journal_;
  CheckpointCoordinator& checkpoints_;
  proto::JobPlan plan_;
  proto::JobPlan other_;   // The next plan or, on trial, the plan to roll back to.
  std::string next_name_;  // The file name of the next plan.
  Stage stage_;
  Done done_;  // Empty for a change that an earlier JobManager began.
  std::optional<int64_t> due_ms_;
  std::string failure_;
};

}  // namespace weir::jobmanager
