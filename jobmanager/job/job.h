#pragma once

#include <optional>
#include <string>

#include "jobmanager/base/environment.h"
#include "jobmanager/checkpoint/checkpoint_coordinator.h"
#include "jobmanager/checkpoint/savepoint_taker.h"
#include "jobmanager/job/job_finalizer.h"
#include "jobmanager/job/job_updater.h"
#include "jobmanager/job/recovery_log.h"
#include "jobmanager/job/restart_policy.h"
#include "jobmanager/job/scaler.h"
#include "jobmanager/scheduler/execution.h"
#include "jobmanager/scheduler/slot_pool.h"
#include "jobmanager/status/activity_log.h"
#include "jobmanager/status/diagnosis.h"
#include "jobmanager/store/journal.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// The lifecycle of one job, from its submission or recovery to its end. This is Flink's JobMaster.
//
//        ┌───── a task fails, a TaskManager is lost, or the job is changed ───────┐
//        ▼                                                                        │
//   backing off ─▶ preparing ─▶ awaiting slots ─▶ starting ─▶ running ────────────┘
//
//   from any of these ─▶ terminating ─▶ terminated
//
// The job moves between these phases, and leaves the other decisions to its parts: RestartPolicy
// decides whether it restarts, Scaler on how many slots, JobUpdater under which plan, and
// JobFinalizer commits its last output. Users see a terminal state only once the job is terminated,
// so a job that shows as FINISHED has its output in place.
//
// The Dispatcher owns it, and only the event loop calls it. A failure shows in Describe().
class Job {
 public:
  // Takes `stored` over under a new epoch. `environment` and `slots` outlive the job.
  Job(Environment& environment, SlotPool& slots, SendToTaskManager send, StoredJob stored);

  const JobId& id() const { return journal_.job(); }
  const std::string& name() const { return journal_.head().name(); }
  bool terminated() const { return phase_ == Phase::kTerminated; }
  bool RunsOn(const std::string& taskmanager) const {
    return deployed() && slots_.Holds(id(), taskmanager);
  }
  // Whether the job has failed in this process only, because its log could not be read or written.
  // Storage may still show it as running.
  bool failed_locally() const { return failed_locally_; }

  void OnMessage(const std::string& taskmanager, const proto::ToJobManager& message);
  void OnTaskManagerLost(const TaskManagerLoss& loss);

  // A crashing TaskManager names this job among the suspects. OnTaskManagerLost follows.
  void OnCrash(const std::string& taskmanager, int64_t attempt,
               const proto::ToJobManager::Crashed& crashed);

  // Both do nothing to a job that is already terminating. Suspend takes a last checkpoint if the
  // job is running, and ends it so that it can be resumed.
  void Cancel();
  void Suspend() { suspending_ = true; }

  // If this job has failed, refuses to start `successor`, a new job of the same name, from nothing,
  // when that would lose state or skip input.
  absl::Status CheckFreshStartLosesNothing(const proto::JobGraph& successor) const;

  void RequestCheckpoint(Reply<proto::CheckpointSummary> reply);
  void TakeSavepoint(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply);

  // Reports which state an update to `graph` would keep.
  absl::StatusOr<proto::StateMatch> PreviewUpdate(const proto::JobGraph& graph) const;

  // Both reply once the change is final or has been rolled back. The graph must be valid.
  void Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply);
  void Rescale(int parallelism, Reply<proto::JobStatus> reply);

  void Advance(Wakeup& wakeup);

  proto::JobStatus Describe() const;
  JobDetails DescribeInDetail() const;
  proto::CheckpointList DescribeCheckpoints() const { return checkpoints_.History(); }

 private:
  enum class Phase {
    kBackingOff,
    kPreparing,  // Recording the next attempt, and then reading the state to deploy.
    kAwaitingSlots,
    kStarting,
    kRunning,
    kTerminating,  // Recording the terminal state, stopping the tasks, and then finalizing.
    kTerminated,
  };

  // The checkpoint after which the job finishes or is suspended.
  struct LastCheckpoint {
    bool requested = false;
    bool holds_all_input = false;
    std::optional<absl::Status> outcome;
    Backoff backoff;
  };

  // What is kept of a job whose status is final. Ended jobs accumulate, and serialized they take a
  // tenth of the memory.
  struct Archived {
    std::string status;
    std::string graph;
  };

  // The graph at the parallelism that the user asked for. `graph_` may have less.
  const proto::JobGraph& planned_graph() const { return updater_.plan().graph(); }
  bool ending() const { return phase_ >= Phase::kTerminating; }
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
  void Redeploy(const std::string& reason);  // Like Restart, but it does not count as a failure.
  void BackOff(const std::string& reason);
  void StopTasks(const std::string& reason);

  absl::Status CheckNotEnding() const;
  absl::Status CheckNoChangeInProgress() const;
  void ChangePlan(const proto::JobGraph& graph, const Libraries& libraries, int min_slots,
                  Reply<proto::JobStatus> reply);

  // The normal way to end: stops the tasks, and stores `state`. The finalizer then takes over.
  void BeginTermination(proto::JobState state, const std::string& failure = "");
  // Ends the job at once and stores nothing, because its log is damaged or is no longer ours.
  void FailLocally(const absl::Status& cause);
  void LogFailure(const std::string& cause);
  // Shows the terminal state to users.
  void MarkTerminated();
  // Replaces the graph, the execution and the plans with `archived_`.
  void Archive();

  Obstacle FindObstacle() const;
  void DescribeSlots(proto::JobStatus& status) const;

  Environment& environment_;
  SlotPool& slots_;
  const SendToTaskManager send_;
  proto::JobGraph graph_;  // As last deployed, or as planned before the first deployment.
  Journal journal_;
  std::optional<Execution> execution_;  // The latest attempt. It stays for its reports.
  CheckpointCoordinator checkpoints_;
  JobUpdater updater_;
  Scaler scaler_;
  SavepointTaker savepoints_;
  RestartPolicy restart_policy_;
  JobFinalizer finalizer_;
  RecoveryLog recoveries_;
  ActivityLog activity_;

  Phase phase_ = Phase::kBackingOff;
  proto::JobState shown_state_ = proto::CREATED;
  proto::ToTaskManager::Deploy prepared_;
  LastCheckpoint last_checkpoint_;
  bool suspending_ = false;
  bool failed_locally_ = false;
  bool failed_to_start_ = false;
  int awaited_slots_ = 0;

  std::string restart_cause_;
  // True while the restart is attributed to a task failure that may be only a symptom. For example,
  // a task may report a broken connection before the TaskManager at its other end is known as lost.
  bool cause_is_tentative_ = false;
  std::optional<int64_t> running_since_ms_;
  int64_t stop_deadline_ms_ = kMinTime;
  bool status_is_final_ = false;  // The job is finalized and has no tasks, so Archive has run.
  std::optional<Archived> archived_;
};

}  // namespace weir::jobmanager
