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

// A trailer on every refusal, which tells it from a failure of the connection with the same code.
inline constexpr const char* kRefusalTrailer = "weir-refusal";

struct JobManagerOptions {
  std::string listen;  // HOST:PORT; port 0 picks a free one, which is logged.
  // HOST or HOST:PORT, by which standbys point to this one. What it lacks is taken from `listen`.
  std::string advertise;
  std::string storage_url;
  Policy policy;
  ElectionOptions election;
  Security security;
  HttpOptions http;
  JobPlanner planner;  // For jobs that come over HTTP.
};

// A JobManager that TaskManagers and clients reach over gRPC, and browsers over HTTP, until it is
// destroyed. While it does not lead, it only says who does.
class JobManagerServer {
 public:
  static absl::StatusOr<std::unique_ptr<JobManagerServer>> Start(const JobManagerOptions& options);

  virtual ~JobManagerServer() = default;

  // See JobManager::Drain. True at once if it does not lead.
  virtual bool Drain(int64_t patience_ms) = 0;
};

}  // namespace weir::jobmanager
