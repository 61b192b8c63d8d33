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
  std::vector<std::string> etcd_urls;  // See OpenEtcd. Empty: no high availability.
  std::string cluster = "default";
  int64_t lease_ms = 3'000;  // Whole seconds, and at least two.
};

// Knows whether this process is the leader, and otherwise which one is. Thread-safe, but only the
// owner may call Start and Stop.
class Leadership {
 public:
  struct Standing {
    bool leads() const { return jobmanager && (!term || term->held()); }

    std::shared_ptr<JobManager> jobmanager;
    std::shared_ptr<const LeaderTerm> term;  // Null where there is no election.
    std::string leader;                      // The leader's address, if it is another process.
    std::string leader_url;                  // That leader's HTTP URL, if it has one.
    std::string trouble;
  };

  // Checks that the storage is usable, and takes over no job yet.
  static absl::StatusOr<std::unique_ptr<Leadership>> Open(const std::string& storage_url,
                                                          const Policy& policy,
                                                          const ElectionOptions& election);

  virtual ~Leadership() = default;

  // Without etcd, takes the jobs over. With etcd, campaigns as `address`, and starts a new
  // JobManager for each term. `url` is this process's HTTP URL, or empty.
  virtual absl::Status Start(const std::string& address, const std::string& url) = 0;

  // Leaves the jobs to the next JobManager.
  virtual void Stop() = 0;

  virtual Standing standing() const = 0;
  virtual std::string storage_url() const = 0;
};

}  // namespace weir::jobmanager
