#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "jobmanager/ha/election.h"

namespace weir::jobmanager {

class JobManager;

struct ElectionOptions {
  std::vector<std::string> etcd_urls;  // See OpenEtcd. None: this JobManager is the only one.
  std::string cluster = "default";
  int64_t lease_ms = 3'000;  // Whole seconds, and at least two.
};

// Whether this process holds the jobs just now, and who does if not. Thread-safe, but only the
// owner may call Start and Stop.
class Leadership {
 public:
  struct Standing {
    bool leads() const { return jobmanager && (!term || term->held()); }

    std::shared_ptr<JobManager> jobmanager;
    std::shared_ptr<const LeaderTerm> term;  // Null where there is no election.
    std::string leader;                      // The address of another that was elected.
    std::string leader_url;                  // Where that one serves HTTP, if it does.
    std::string trouble;
  };

  // Makes sure of the storage, and changes nothing there yet.
  static absl::StatusOr<std::unique_ptr<Leadership>> Open(const std::string& storage_url,
                                                          const Policy& policy,
                                                          const ElectionOptions& election);

  virtual ~Leadership() = default;

  // Takes the jobs over, or campaigns for them as `address`: a new JobManager for each term.
  // `url` is where it serves HTTP, or empty.
  virtual absl::Status Start(const std::string& address, const std::string& url) = 0;

  // Leaves the jobs to the next JobManager.
  virtual void Stop() = 0;

  virtual Standing standing() const = 0;
  virtual std::string storage_url() const = 0;
};

}  // namespace weir::jobmanager
