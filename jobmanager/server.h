#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"
#include "common/net/http_server.h"
#include "common/net/security.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/ha/leadership.h"
#include "jobmanager/web/job_planner.h"

namespace weir::jobmanager {

// A gRPC trailer that tells the JobManager's own errors from connection errors with the same code.
inline constexpr const char* kRefusalTrailer = "weir-refusal";

struct JobManagerOptions {
  std::string listen;  // HOST:PORT; port 0 picks a free one, which is logged.
  // The HOST or HOST:PORT to which standbys refer clients. Missing parts come from `listen`.
  std::string advertise;
  std::string storage_url;
  Policy policy;
  ElectionOptions election;
  Security security;
  HttpOptions http;
  JobPlanner planner;  // For jobs that come over HTTP.
};

// Serves a JobManager over gRPC and HTTP, until it is destroyed. A standby only names the leader.
class JobManagerServer {
 public:
  static absl::StatusOr<std::unique_ptr<JobManagerServer>> Start(const JobManagerOptions& options);

  virtual ~JobManagerServer() = default;

  // See JobManager::Drain. True at once if it does not lead.
  virtual bool Drain(int64_t timeout_ms) = 0;
};

}  // namespace weir::jobmanager
