#pragma once

#include <map>
#include <optional>

#include "jobmanager/ha/etcd.h"
#include "tests/simulation/network.h"

namespace weir::sim {

// The etcd that every JobManager reaches, with room for the one key of an election. Only one may
// exist.
class Leases {
 public:
  explicit Leases(Network& network);

  const Process& service() const { return service_; }

  // Loses every lease, while the leader still trusts its own.
  void Forget() { leases_.clear(); }

  class Client;

 private:
  struct Lease {
    int64_t span = 0;
    int64_t expires = 0;
  };

  bool IsAlive(jobmanager::LeaseId id) const {
    return leases_.contains(id) && Now() < leases_.at(id).expires;
  }
  std::optional<jobmanager::Etcd::Entry> Holder() const;

  Network& network_;
  Process service_{"etcd"};
  std::map<jobmanager::LeaseId, Lease> leases_;
  std::optional<jobmanager::Etcd::Entry> entry_;
  int64_t revision_ = 0;
};

}  // namespace weir::sim
