#include "jobmanager/ha/election.h"

#include <utility>

#include "common/time/duration.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kLookEveryMs = 100;
constexpr int kRenewalsPerLease = 6;

}  // namespace

LeaderTerm::LeaderTerm(const Clock& clock, Etcd& etcd, std::string key, const Etcd::Entry& entry,
                       int64_t until_ms)
    : clock_(clock),
      etcd_(etcd),
      key_(std::move(key)),
      lease_(entry.lease),
      token_(entry.create_revision),
      until_ms_(until_ms) {}

absl::Status LeaderTerm::Confirm() const {
  WEIR_ASSIGN_OR_RETURN(const std::optional<Etcd::Entry> entry, etcd_.Read(key_));
  // Compare the lease too, because revisions start again after etcd is wiped.
  if (entry && entry->lease == lease_ && entry->create_revision == token_) return absl::OkStatus();
  return absl::AbortedError("etcd no longer names it as the leader");
}

Election::Election(const Clock& clock, Etcd& etcd, Rules rules)
    : clock_(clock), etcd_(etcd), rules_(std::move(rules)) {}

int64_t Election::Advance() {
  const int64_t began_ms = clock_.SteadyMs();
  error_ = term_ ? KeepTerm() : Campaign();
  return began_ms + (term_ && error_.ok() ? rules_.lease_ms / kRenewalsPerLease : kLookEveryMs);
}

absl::Status Election::Campaign() {
  other_leader_.clear();
  WEIR_RETURN_IF_ERROR(ReturnLease());
  WEIR_ASSIGN_OR_RETURN(std::optional<Etcd::Entry> holder, etcd_.Read(rules_.key));
  const int64_t asked_ms = clock_.SteadyMs();
  if (!holder) {
    WEIR_ASSIGN_OR_RETURN(lease_, etcd_.Grant(rules_.lease_ms / 1'000));
    WEIR_RETURN_IF_ERROR(etcd_.Create(rules_.key, rules_.candidate, *lease_));
    WEIR_ASSIGN_OR_RETURN(holder, etcd_.Read(rules_.key));
  }
  if (holder && holder->lease == lease_) {
    term_ = std::make_shared<LeaderTerm>(clock_, etcd_, rules_.key, *holder,
                                         asked_ms + rules_.lease_ms);
  } else if (holder) {
    other_leader_ = std::move(holder->value);
  }
  return absl::OkStatus();
}

absl::Status Election::KeepTerm() {
  const int64_t asked_ms = clock_.SteadyMs();
  absl::Status renewed = term_->held() ? Renew() : error_;
  if (absl::IsAborted(renewed)) {
    EndTerm();
  } else if (!term_->held()) {
    EndTerm();
    const std::string lapse = "its lease was not renewed for " + FormatDuration(rules_.lease_ms);
    return renewed.ok() ? Unavailable("{}", lapse) : Annotate(renewed, lapse);
  } else if (renewed.ok() || IsEtcdWithoutLeader(renewed)) {
    // Count from when the renewal was sent. etcd cannot have started to count any earlier.
    term_->until_ms_ = asked_ms + rules_.lease_ms;
  }
  return renewed;
}

absl::Status Election::Renew() {
  WEIR_ASSIGN_OR_RETURN(const bool alive, etcd_.Renew(term_->lease_));
  if (!alive) return absl::AbortedError("etcd no longer knows its lease");
  // The key may have been deleted although its lease is alive.
  return term_->Confirm();
}

void Election::Resign() {
  if (term_) EndTerm();
  // If this fails, the lease runs out by itself.
  ReturnLease().IgnoreError();
}

void Election::EndTerm() { std::exchange(term_, nullptr)->until_ms_ = kMinTime; }

absl::Status Election::ReturnLease() {
  if (lease_) WEIR_RETURN_IF_ERROR(etcd_.Revoke(*lease_));
  lease_.reset();
  return absl::OkStatus();
}

}  // namespace weir::jobmanager
