#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/net/security.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace weir {

struct FoundLeader {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  int64_t lease_ms = 0;  // Zero without high availability.
};

// Finds the leading JobManager. It queries all addresses concurrently and repeatedly, so that a
// dead or frozen one delays nothing. It also tries the addresses that standbys name. Not
// thread-safe.
class LeaderSearch {
 public:
  LeaderSearch(const std::vector<std::string>& addresses, Security security);
  ~LeaderSearch();

  // Searches for 100 ms, or a little longer when it diagnoses a failed TLS handshake.
  std::optional<FoundLeader> Step();

  // For each address that was tried, why it is not the leader, such as "cannot be reached".
  const std::map<std::string, std::string>& findings() const { return findings_; }

  // Whether a JobManager has rejected this process because of its token, its user or TLS.
  bool rejected() const { return rejected_; }

  // The leader's lease as standbys report it, or zero if no standby has answered.
  int64_t lease_ms() const { return lease_ms_; }

 private:
  struct Query;
  struct Calls;

  void Ask(const std::string& address, Query& query);
  std::optional<FoundLeader> OnAnswer(const Query& query);
  void OnFailure(const Query& query);

  const Security security_;
  std::unique_ptr<Calls> calls_;
  std::map<std::string, std::string> findings_;
  bool rejected_ = false;
  int64_t lease_ms_ = 0;
};

}  // namespace weir
