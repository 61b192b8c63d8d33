#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/dispatcher/session_link.h"
#include "jobmanager/status/job_details.h"
#include "jobmanager/store/stored_job.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Schedules jobs on TaskManagers, takes their checkpoints and restarts them. It knows nothing of
// how messages travel: JobManagerServer carries them over gRPC, and LocalCluster by function calls.
//
// Thread-safe. Requests block until they are answered; the calls about sessions never block.
class JobManager {
 public:
  // Checks the storage at `storage_url`, and has no jobs yet.
  static absl::StatusOr<std::unique_ptr<JobManager>> Open(const std::string& storage_url,
                                                          const Policy& policy);
  // For a storage that has been checked already.
  JobManager(std::shared_ptr<Storage> storage, const Policy& policy);
  ~JobManager();

  // Starts to serve requests, and resumes `jobs`. ClaimJobs must have fenced their previous owner.
  void Start(std::vector<StoredJob> jobs = {});

  // For a graceful shutdown: halts each job at a checkpoint, so that the next JobManager
  // reprocesses no row. Returns false if some job has not halted within `timeout_ms`.
  bool Drain(int64_t timeout_ms);

  // Leaves the jobs in storage for the next JobManager. All pending and later requests fail, and no
  // SessionLink is used again. Only the owner may call Start and Stop.
  void Stop();

  const std::shared_ptr<Storage>& storage() const;

  SessionId Connect(SessionLink link);
  void Deliver(SessionId session, proto::ToJobManager message);
  void Disconnect(SessionId session);

  // Returns once the job is stored. Refuses an invalid graph, the name of a running job, and
  // unreachable storage, sources or sinks. From a savepoint, it also refuses to drop state or to
  // repeat output, unless the request allows that.
  absl::StatusOr<proto::JobStatus> Submit(const proto::SubmitRequest& request);

  // Reports which state Submit would keep if the request has `from`, and otherwise which Update
  // would.
  absl::StatusOr<proto::StateMatch> PreviewState(const proto::SubmitRequest& request);

  // Both return once the changed job has completed a checkpoint. A failure leaves it as it was.
  absl::StatusOr<proto::JobStatus> Update(const proto::SubmitRequest& request);
  absl::StatusOr<proto::JobStatus> Rescale(const proto::RescaleRequest& request);

  // Returns once the savepoint is written. A job that is stopped with it ends soon after.
  absl::StatusOr<proto::Savepoint> TakeSavepoint(const proto::SavepointRequest& request);

  // These three wait up to `wait_ms` for the job to end. A name refers to the running job of that
  // name, or else to the newest.
  absl::StatusOr<proto::JobStatus> GetJob(const proto::JobRequest& request);
  absl::StatusOr<proto::JobStatus> Cancel(const proto::JobRequest& request);
  // Ends the job after one more checkpoint, so that it can be resumed.
  absl::StatusOr<proto::JobStatus> Suspend(const proto::JobRequest& request);

  // Takes a checkpoint that begins after this call, and returns once its output is committed.
  absl::StatusOr<proto::CheckpointSummary> TriggerCheckpoint(const proto::JobRequest& request);

  absl::StatusOr<proto::CheckpointList> ListCheckpoints(const proto::JobRequest& request);
  absl::StatusOr<JobDetails> GetDetails(const proto::JobRequest& request);
  absl::StatusOr<proto::JobList> ListJobs();
  absl::StatusOr<proto::JobList> ListJobsInFull();  // With their tasks and operators.
  absl::StatusOr<proto::TaskManagerList> ListTaskManagers();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

proto::JobRequest RequestFor(const std::string& job, int64_t wait_ms = 0);

}  // namespace weir::jobmanager
