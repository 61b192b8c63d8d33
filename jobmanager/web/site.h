// All that a JobManager serves over HTTP. docs/http-api.md and docs/monitoring.md describe it.
#pragma once

#include <functional>
#include <vector>

#include "common/net/http_route.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/ha/leadership.h"
#include "jobmanager/web/job_planner.h"

namespace weir::jobmanager {

// The routes are valid as long as `leadership` lives.
std::vector<HttpRoute> JobManagerRoutes(const Leadership& leadership, const JobPlanner& planner);

// The rest of this file is shared by the files that add routes.

// Collects routes.
class Site {
 public:
  using Answer = std::function<absl::StatusOr<JsonValue>(JobManager&, const HttpCall&)>;
  using JobView = std::function<JsonValue(const JobDetails&)>;

  explicit Site(const Leadership& leadership) : leadership_(leadership) {}

  const Leadership& leadership() const { return leadership_; }

  void Add(HttpRoute route) { routes_.push_back(std::move(route)); }

  // Adds a route that only the leader serves. A standby replies with the leader's address.
  void AddForLeader(std::string method, std::string pattern, Answer answer, int status = 200);

  // Adds a leader's GET route for the job that the * in `pattern` names.
  void AddJobView(std::string pattern, JobView view);

  std::vector<HttpRoute> routes() && { return std::move(routes_); }

 private:
  const Leadership& leadership_;
  std::vector<HttpRoute> routes_;
};

void AddApi(Site& site, const JobPlanner& planner);
void AddFlinkApi(Site& site);
void AddMetrics(Site& site);

}  // namespace weir::jobmanager
