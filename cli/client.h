#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/net/security.h"
#include "proto/client.pb.h"

namespace weir::cli {

// A connection to a cluster's JobManager; jobmanager/dispatcher/jobmanager.h says what the requests
// mean. Calls block. One that cannot be answered fails with Unavailable within seconds, and names
// the address. Thread-safe.
class Client {
 public:
  // Finds the leader, which is one of `addresses` or named by one. Waits for a running election.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::vector<std::string>& addresses,
                                                         const Security& security = {});

  virtual ~Client() = default;

  virtual absl::StatusOr<proto::JobStatus> Submit(const proto::SubmitRequest& request) = 0;
  virtual absl::StatusOr<proto::StateMatch> PreviewState(const proto::SubmitRequest& request) = 0;
  virtual absl::StatusOr<proto::JobStatus> Update(const proto::SubmitRequest& request) = 0;
  virtual absl::StatusOr<proto::JobStatus> Rescale(const proto::RescaleRequest& request) = 0;
  virtual absl::StatusOr<proto::Savepoint> TakeSavepoint(
      const proto::SavepointRequest& request) = 0;
  virtual absl::StatusOr<proto::JobStatus> GetJob(const std::string& job, int64_t wait_ms) = 0;
  virtual absl::StatusOr<proto::JobStatus> Cancel(const std::string& job, int64_t wait_ms) = 0;
  virtual absl::StatusOr<proto::CheckpointSummary> TriggerCheckpoint(const std::string& job) = 0;
  virtual absl::StatusOr<proto::CheckpointList> ListCheckpoints(const std::string& job) = 0;
  virtual absl::StatusOr<proto::JobList> ListJobs() = 0;
  virtual absl::StatusOr<proto::TaskManagerList> ListTaskManagers() = 0;
};

}  // namespace weir::cli
