#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jobmanager/base/environment.h"
#include "jobmanager/dispatcher/session_link.h"
#include "jobmanager/job/job.h"
#include "jobmanager/scheduler/slot_pool.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// The JobManager's state machine: it keeps the TaskManagers' sessions, and routes each event and
// request to its Job. Only the event loop calls it. jobmanager.h documents the requests.
class Dispatcher {
 public:
  // Takes over `jobs`. `environment` outlives the dispatcher.
  Dispatcher(Environment& environment, std::vector<StoredJob> jobs);

  void OnConnected(SessionId session, SessionLink link);
  void OnMessage(SessionId session, const proto::ToJobManager& message);
  void OnDisconnected(SessionId session);

  void Submit(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply);
  void Update(const proto::SubmitRequest& request, Reply<proto::JobStatus> reply);
  void PreviewState(const proto::SubmitRequest& request, Reply<proto::StateMatch> reply);
  void Rescale(const proto::RescaleRequest& request, Reply<proto::JobStatus> reply);
  void TakeSavepoint(const proto::SavepointRequest& request, Reply<proto::Savepoint> reply);
  void Drain(int64_t timeout_ms, Reply<bool> reply);
  void GetJob(const proto::JobRequest& request, Reply<proto::JobStatus> reply);
  void Cancel(const proto::JobRequest& request, Reply<proto::JobStatus> reply);
  void Suspend(const proto::JobRequest& request, Reply<proto::JobStatus> reply);
  void TriggerCheckpoint(const proto::JobRequest& request, Reply<proto::CheckpointSummary> reply);
  absl::StatusOr<proto::CheckpointList> ListCheckpoints(const proto::JobRequest& request) const;
  absl::StatusOr<JobDetails> GetDetails(const proto::JobRequest& request) const;
  proto::JobList ListJobs() const;
  proto::JobList ListJobsInFull() const;
  proto::TaskManagerList ListTaskManagers() const;

  // Call it after every event, and no later than the steady time that it returns.
  int64_t Advance();

 private:
  struct Session {
    SessionLink link;
    int64_t heard_ms = 0;
    std::optional<proto::ToJobManager::Register> registration;
    int64_t state_memory_bytes = 0;
    bool leaving = false;
  };

  // A request that waits for a job to terminate.
  struct Watcher {
    const Job* job = nullptr;
    int64_t deadline_ms = 0;
    Reply<proto::JobStatus> reply;
  };

  // The JobManager is about to stop, and gives out no more slots.
  struct Draining {
    int64_t deadline_ms = 0;
    Reply<bool> reply;  // Null once it has been called.
  };

  void Register(SessionId id, const proto::ToJobManager::Register& registration);
  absl::Status CheckRegistration(const proto::ToJobManager::Register& registration) const;
  void OnCrash(SessionId id, const proto::ToJobManager::Crashed& crashed);
  void Drop(SessionId id, const std::string& reason, bool unreported_crash = false);
  void CheckHeartbeats(Wakeup& wakeup);

  bool IsInUse(const std::string& taskmanager) const;
  void AdvanceDrains(Wakeup& wakeup);

  absl::Status CheckFreshStart(const proto::SubmitRequest& request) const;
  Job& Adopt(StoredJob stored);
  absl::StatusOr<Job*> Find(const std::string& reference) const;

  Environment& environment_;
  SlotPool slots_;
  std::map<SessionId, Session> sessions_;
  std::map<std::string, SessionId> taskmanagers_;
  int64_t checked_ms_;  // When heartbeats were last looked at.

  std::vector<std::unique_ptr<Job>> jobs_;  // Oldest first. Older jobs get slots first.
  std::map<JobId, Job*> jobs_by_id_;
  std::set<std::string> admitting_;  // The names of submissions under way.
  std::list<Watcher> watchers_;
  std::optional<Draining> draining_;
};

}  // namespace weir::jobmanager
