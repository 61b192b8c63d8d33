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

// One unbroken spell as the leader. Thread-safe.
class LeaderTerm {
 public:
  // `clock` and `etcd` outlive every call.
  LeaderTerm(const Clock& clock, Etcd& etcd, std::string key, const Etcd::Entry& entry,
             int64_t until_ms);

  // Greater than that of every earlier term, for as long as etcd keeps its data.
  int64_t token() const { return token_; }

  // By our own clock, which gives the lease less time than etcd's does. It never blocks.
  bool held() const { return clock_.SteadyMs() < until_ms_; }

  // Asks etcd, which also knows of a machine that slept or a key that was lost. OK means that
  // nobody else had been elected when this was called; Aborted, that the term is over.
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

// One candidate's side of an election. Whoever creates the key leads, for as long as it renews the
// lease that the key hangs on; the others look at the key until it is gone.
//
// Not thread-safe. Calls block on `etcd`.
class Election {
 public:
  struct Rules {
    std::string key;
    std::string candidate;  // What the others read while this one leads.
    int64_t lease_ms = 0;   // Whole seconds.
  };

  // `clock` and `etcd` outlive the election and its terms.
  Election(const Clock& clock, Etcd& etcd, Rules rules);

  // Campaigns or renews, and returns the steady time at which to do so again. It never both ends a
  // term and begins one.
  int64_t Advance();

  // Ends our term, if there is one, and lets the others know without their waiting for the lease.
  void Resign();

  // Null unless we lead.
  std::shared_ptr<const LeaderTerm> term() const { return term_; }

  // The other candidate that leads, as last seen. Empty if there is none, or there is no knowing.
  const std::string& rival() const { return rival_; }

  // Why the last Advance failed or ended the term, or OK.
  const absl::Status& trouble() const { return trouble_; }

 private:
  absl::Status Campaign();
  absl::Status KeepTerm();
  absl::Status Renew();
  void EndTerm();
  absl::Status ReturnLease();

  const Clock& clock_;
  Etcd& etcd_;
  const Rules rules_;
  // Outside a term, one that may still hold the key and keep everybody waiting.
  std::optional<LeaseId> lease_;
  std::shared_ptr<LeaderTerm> term_;
  std::string rival_;
  absl::Status trouble_;
};

}  // namespace weir::jobmanager
