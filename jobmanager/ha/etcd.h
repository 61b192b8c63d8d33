#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/status.h"

namespace weir::jobmanager {

using LeaseId = Id<struct LeaseTag, int64_t>;

// The etcd calls that an election needs. A call blocks for up to a second, or longer if it has to
// sign in. A failed call may still have taken effect. Thread-safe.
class Etcd {
 public:
  struct Entry {
    std::string value;
    LeaseId lease;
    int64_t create_revision = 0;
  };

  virtual ~Etcd() = default;

  virtual absl::StatusOr<LeaseId> Grant(int64_t ttl_s) = 0;

  // False if the lease has expired.
  virtual absl::StatusOr<bool> Renew(LeaseId lease) = 0;

  // Removes the lease and its keys. It is no error if there is none.
  virtual absl::Status Revoke(LeaseId lease) = 0;

  // Does nothing if `key` exists.
  virtual absl::Status Create(const std::string& key, const std::string& value, LeaseId lease) = 0;

  // Linearizable: it sees every change that was complete when it was called.
  virtual absl::StatusOr<std::optional<Entry>> Read(const std::string& key) = 0;
};

// The error when a majority of etcd's members have no leader. No lease can expire in that state,
// and etcd's next leader restarts every lease's time to live.
inline absl::Status EtcdHasNoLeader() { return Unmet("etcd's members have no leader just now"); }
inline bool IsEtcdWithoutLeader(const absl::Status& status) { return status == EtcdHasNoLeader(); }

// A client of the JSON gateways at `urls`, which uses the first answer that it gets. If etcd asks,
// it signs in with the percent-encoded credentials of a URL: http://USER:PASSWORD@HOST:PORT.
std::unique_ptr<Etcd> OpenEtcd(std::vector<std::string> urls);

}  // namespace weir::jobmanager
