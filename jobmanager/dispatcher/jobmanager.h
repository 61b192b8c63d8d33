#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/dispatcher/session_link.h"
#include "jobmanager/status/job_details.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

struct StoredJob;

// Schedules jobs on TaskManagers, takes their checkpoints and restarts them. It knows nothing of
// how messages travel: JobManagerServer carries them over gRPC, and LocalCluster by function calls.
//
// Thread-safe. Requests block until they are answered; the calls about sessions never block.
class JobManager {
 public:
  // Checks the storage at `storage_url`, and has no jobs yet.
  static absl::StatusOr<std::unique_ptr<JobManager>> Open(const std::string& storage_url,
                                                          const Policy& policy);
  // For `jobs` that have been read from `storage` already.
  static std::unique_ptr<JobManager> For(std::vector<StoredJob> jobs,
                                         std::shared_ptr<Storage> storage, const Policy& policy);
  ~JobManager();

  // Before Start: reads the stored jobs, and fences whoever had them. Otherwise a last write of
  // theirs could arrive later, and would pass for a successor's.
  absl::Status Claim();

  // Takes the jobs over, and begins to answer.
  void Start();

  // Before a planned Stop: halts each job at a checkpoint and starts none again, so that the next
  // JobManager repeats no row. False if some job has not got there within `patience_ms`.
  bool Drain(int64_t patience_ms);

  // Leaves the jobs as they are in storage, for the next JobManager. Every request, waiting or yet
  // to come, fails, and no SessionLink is used again. Only the owner may call it, or Start.
  void Stop();

  std::string storage_url() const;

  SessionId Connect(SessionLink link);
  void Deliver(SessionId session, proto::ToJobManager message);
  void Disconnect(SessionId session);

  // Returns once the job is stored. Refuses an unsound graph, the name of a job that has not ended,
  // and a job whose storage, sources or sinks are out of reach.
  // From a savepoint, it also refuses to drop state or to repeat output without consent.
  absl::StatusOr<proto::JobStatus> Submit(const proto::SubmitRequest& request);

  // What Submit from a savepoint, or else Update, would do with the state.
  absl::StatusOr<proto::StateMatch> PreviewState(const proto::SubmitRequest& request);

  // Both return once the changed job has completed a checkpoint. A failure leaves it as it was.
  absl::StatusOr<proto::JobStatus> Update(const proto::SubmitRequest& request);
  absl::StatusOr<proto::JobStatus> Rescale(const proto::RescaleRequest& request);

  // Returns once the savepoint is written. A job that is stopped with it ends soon after.
  absl::StatusOr<proto::Savepoint> TakeSavepoint(const proto::SavepointRequest& request);

  // These three wait for the job to end, as long as the request allows. A name means the job of
  // that name that has not ended, or else the newest.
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

  explicit JobManager(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

proto::JobRequest RequestFor(const std::string& job, int64_t wait_ms = 0);

}  // namespace weir::jobmanager
