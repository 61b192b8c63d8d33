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
  int64_t lease_ms = 0;  // Zero: it was not elected, and no other will take its place.
};

// Finds the JobManager that leads. It asks all addresses at once and over again, so that a dead or
// frozen one holds nothing up, and also those that standbys point to. Not thread-safe.
class LeaderSearch {
 public:
  LeaderSearch(const std::vector<std::string>& addresses, Security security);
  ~LeaderSearch();

  // Searches on for a tenth of a second, or a little longer if it looks into a failed handshake.
  std::optional<FoundLeader> Step();

  // By address, why each that has answered or failed was not the one: "cannot be reached".
  const std::map<std::string, std::string>& findings() const { return findings_; }

  // Whether a JobManager has turned this process away, over its token, its user or TLS.
  bool rejected() const { return rejected_; }

  // The lease of the election that standbys have spoken of, or zero if none has answered.
  int64_t lease_ms() const { return lease_ms_; }

 private:
  struct Inquiry;
  struct Calls;

  void Ask(const std::string& address, Inquiry& inquiry);
  std::optional<FoundLeader> OnAnswer(const Inquiry& inquiry);
  void OnFailure(const Inquiry& inquiry);

  const Security security_;
  std::unique_ptr<Calls> calls_;
  std::map<std::string, std::string> findings_;
  bool rejected_ = false;
  int64_t lease_ms_ = 0;
};

}  // namespace weir
