#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/base/status.h"
#include "common/time/clock.h"
#include "jobmanager/ha/etcd.h"

namespace weir::jobmanager {

// One uninterrupted period of leadership. Thread-safe.
class LeaderTerm {
 public:
  // `clock` and `etcd` outlive every call.
  LeaderTerm(const Clock& clock, Etcd& etcd, std::string key, const Etcd::Entry& entry,
             int64_t until_ms);

  // The fencing token. It grows with each term, as long as etcd keeps its data.
  int64_t token() const { return token_; }

  // Whether the lease is still valid by the local clock, where it expires sooner than in etcd.
  bool held() const { return clock_.SteadyMs() < until_ms_; }

  // Asks etcd, and so also detects a suspended machine or a deleted key. OK means that no other
  // leader had been elected when the call began. Aborted means that the term is over.
  absl::Status Confirm() const;

 private:
  friend class Election;

  const Clock& clock_;
  Etcd& etcd_;
  const std::string key_;
  const LeaseId lease_;
  const int64_t token_;
  std::atomic<int64_t> until_ms_;
};

// One candidate in a leader election. The candidate that creates the key leads, as long as it
// renews the key's lease. The others poll the key until it is gone.
//
// Not thread-safe. Calls block on `etcd`.
class Election {
 public:
  struct Rules {
    std::string key;
    std::string candidate;  // The key's value while this candidate leads.
    int64_t lease_ms = 0;   // Whole seconds.
  };

  // `clock` and `etcd` outlive the election and its terms.
  Election(const Clock& clock, Etcd& etcd, Rules rules);

  // Campaigns or renews, and returns the steady time at which to do so again. It never both ends a
  // term and begins one.
  int64_t Advance();

  // Ends our term, if any, and revokes the lease so that the others need not wait for it to expire.
  void Resign();

  // Null unless we lead.
  std::shared_ptr<const LeaderTerm> term() const { return term_; }

  // The `candidate` of another leader, as last seen. Empty if there is none, or etcd is
  // unreachable.
  const std::string& other_leader() const { return other_leader_; }

  // Why the last Advance failed or ended the term, or OK.
  const absl::Status& error() const { return error_; }

 private:
  absl::Status Campaign();
  absl::Status KeepTerm();
  absl::Status Renew();
  void EndTerm();
  absl::Status ReturnLease();

  const Clock& clock_;
  Etcd& etcd_;
  const Rules rules_;
  // Outside a term, a lease that is yet to be revoked: it may still hold the key.
  std::optional<LeaseId> lease_;
  std::shared_ptr<LeaderTerm> term_;
  std::string other_leader_;
  absl::Status error_;
};

}  // namespace weir::jobmanager
