#pragma once

#include <optional>
#include <string>

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/checkpoint/savepoint_taker.h"
#include "jobmanager/job/job_updater.h"
#include "jobmanager/job/recovery_log.h"
#include "jobmanager/job/scaler.h"
#include "jobmanager/scheduler/crash_count.h"
#include "jobmanager/scheduler/execution.h"
#include "jobmanager/scheduler/slot_pool.h"
#include "jobmanager/status/activity_log.h"
#include "jobmanager/status/diagnosis.h"
#include "jobmanager/store/journal.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// One job, from its submission or recovery to its end.
//
//        ┌───── a task fails, a TaskManager is lost, or the job is changed ───────┐
//        ▼                                                                        │
//   backing off ─▶ preparing ─▶ awaiting slots ─▶ starting ─▶ running ────────────┘
//
//   from any of these ─▶ stopping ─▶ settling ─▶ over ─▶ at rest
//
// A job shows as ended only once it is over, when all of its output is in place.
class Job {
 public:
  // Takes `stored` over under a new epoch. `environment` and `slots` outlive the job.
  Job(Environment& environment, SlotPool& slots, SendToTaskManager send, StoredJob stored);

  const JobId& id() const { return journal_.job(); }
  const std::string& name() const { return journal_.head().name(); }
  bool over() const { return phase_ >= Phase::kOver; }
  bool RunsOn(const std::string& taskmanager) const {
    return deployed() && slots_.Holds(id(), taskmanager);
  }
  // Whether it has ended in this process only, so that storage may still hold it as live.
  bool abandoned() const { return abandoned_; }

  void OnMessage(const std::string& taskmanager, const proto::ToJobManager& message);
  void OnTaskManagerLost(const TaskManagerLoss& loss);

  // A TaskManager, which is about to be lost, names this job among the suspects of its crash.
  void OnCrash(const std::string& taskmanager, int64_t attempt,
               const proto::ToJobManager::Crashed& crashed);

  // These do nothing to a job that is ending already.
  void Cancel();
  // Takes a last checkpoint if the job is running, and ends it so that it can be resumed.
  void Suspend() { suspending_ = true; }

  // If the job has failed, refuses a successor that would start from nothing and so miss something.
  absl::Status CheckLeavesNothingTo(const proto::JobGraph& successor) const;

  void RequestCheckpoint(Reply<proto::CheckpointSummary> reply);
  void TakeSavepoint(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply);

  // What an update to `graph` would do with its state.
  absl::StatusOr<proto::StateMatch> PreviewUpdate(const proto::JobGraph& graph) const;

  // Both answer once the change can no longer be rolled back, or has been. The graph is valid.
  void Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply);
  void Rescale(int parallelism, Reply<proto::JobStatus> reply);

  void Advance(Wakeup& wakeup);

  proto::JobStatus Describe() const;
  JobDetails DescribeInDetail() const;
  proto::CheckpointList DescribeCheckpoints() const { return checkpoints_.History(); }

 private:
  enum class Phase {
    kBackingOff,
    kPreparing,  // Recording the next attempt, then reading the state to deploy.
    kAwaitingSlots,
    kStarting,
    kRunning,
    kStopping,  // Recording the end, and waiting for the tasks to stop.
    kSettling,
    kOver,
    kAtRest,  // Over, settled and without tasks, so its status is final.
  };

  // The checkpoint after which the job ends.
  struct LastCheckpoint {
    bool requested = false;
    bool holds_all_input = false;
    std::optional<absl::Status> outcome;
    Retries retries;
  };

  // Ended jobs pile up. Serialized, they take a tenth of the memory.
  struct Archive {
    std::string status;
    std::string graph;
  };

  // The graph of its plan, which has the parallelism that it wants.
  const proto::JobGraph& wanted() const { return updater_.plan().graph(); }
  bool ending() const { return phase_ >= Phase::kStopping; }
  bool deployed() const { return phase_ == Phase::kStarting || phase_ == Phase::kRunning; }
  const Execution* current_execution() const;
  bool TasksHaveStopped(Wakeup& wakeup) const;
  void AdvancePhase(Wakeup& wakeup);

  void Prepare();
  void OnPrepared(absl::StatusOr<proto::ToTaskManager::Deploy> deploy);
  void TryToDeploy(Wakeup& wakeup);
  void OnRunning();
  void AdvanceRunning(Wakeup& wakeup);
  void AdvanceLastCheckpoint(Wakeup& wakeup);

  void OnTaskFailed(const std::string& where, const proto::ToJobManager::TaskFailed& failed);
  void Restart(const std::string& cause);
  void RollBack(const std::string& cause);
  void Redeploy(const std::string& reason);  // Unlike a restart, it is no failure.
  void BackOff(const std::string& reason);
  void StopTasks(const std::string& reason);

  absl::Status CheckNotEnding() const;
  absl::Status CheckUndisturbed() const;
  void ChangePlan(const proto::JobGraph& graph, const Libraries& libraries, int least_slots,
                  Reply<proto::JobStatus> reply);

  void End(proto::JobState state, const std::string& failure = "");
  void AnnounceFailure(const std::string& cause);
  void Settle();
  void OnSettled(const absl::Status& outcome);
  void Abandon(const absl::Status& cause);
  void Conclude();
  void PutToRest();

  Obstacle FindObstacle() const;
  void DescribeSlots(proto::JobStatus& status) const;

  Environment& environment_;
  SlotPool& slots_;
  const SendToTaskManager send_;
  proto::JobGraph graph_;  // As last deployed; before that, as planned.
  Journal journal_;
  std::optional<Execution> execution_;  // The latest. Its reports outlast its tasks.
  CheckpointCoordinator checkpoints_;
  JobUpdater updater_;
  Scaler scaler_;
  SavepointTaker savepoints_;
  RecoveryLog recoveries_;
  ActivityLog activity_;

  Phase phase_ = Phase::kBackingOff;
  proto::JobState shown_state_ = proto::CREATED;
  proto::ToTaskManager::Deploy prepared_;
  LastCheckpoint last_checkpoint_;
  bool suspending_ = false;
  bool abandoned_ = false;
  bool failed_to_start_ = false;
  int awaited_slots_ = 0;

  Retries retries_;                   // Of deployments, and then of settling.
  int64_t completed_at_failure_ = 0;  // Checkpoints, when `retries_` last grew.
  WordlessDeaths wordless_deaths_;
  std::string restart_cause_;
  // While set, the restart is blamed on a task, whose failure may prove to be only a symptom.
  bool cause_is_tentative_ = false;
  std::optional<int64_t> running_since_ms_;
  int64_t stop_deadline_ms_ = kMinTime;
  bool settling_ = false;
  absl::Status settling_trouble_;   // Of the last try.
  std::optional<Archive> archive_;  // At rest, in place of the graph, the execution and the plans.
};

}  // namespace weir::jobmanager
