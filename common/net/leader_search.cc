#include "common/net/leader_search.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/base/text.h"
#include "common/net/transport.h"
#include "proto/leader_service.grpc.pb.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds kStep(100);
constexpr std::chrono::seconds kAnswerPatience(2);
constexpr std::chrono::seconds kPauseAfterRejection(1);

std::string DescribeStandby(const proto::Whereabouts& answer) {
  if (!answer.trouble().empty()) return "is a standby, and says: " + Printable(answer.trouble());
  if (answer.leader().empty()) return "is a standby, and awaits an election";
  return fmt::format("is a standby, and says that {} leads", Printable(answer.leader()));
}

}  // namespace

struct LeaderSearch::Query {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<proto::Whereabouts>> call;
  proto::Whereabouts answer;
  grpc::Status outcome;
};

struct LeaderSearch::Calls {
  grpc::CompletionQueue answers;
  std::map<std::string, std::optional<Query>> by_address;  // Empty between two queries.
  std::map<std::string, std::chrono::steady_clock::time_point> paused_until;
};

LeaderSearch::LeaderSearch(const std::vector<std::string>& addresses, Security security)
    : security_(std::move(security)), calls_(std::make_unique<Calls>()) {
  for (const std::string& address : addresses) calls_->by_address.try_emplace(address);
}

LeaderSearch::~LeaderSearch() {
  for (auto& [address, query] : calls_->by_address) {
    if (query) query->context.TryCancel();
  }
  calls_->answers.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; calls_->answers.Next(&tag, &ok);) {
  }
}

std::optional<FoundLeader> LeaderSearch::Step() {
  for (auto& [address, query] : calls_->by_address) {
    const bool paused = std::chrono::steady_clock::now() < calls_->paused_until[address];
    if (!query && !paused) Ask(address, query.emplace());
  }
  const auto deadline = std::chrono::system_clock::now() + kStep;
  void* tag = nullptr;
  bool ok = false;
  while (calls_->answers.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) {
    const Query& query = *static_cast<Query*>(tag);
    std::optional<FoundLeader> leader = OnAnswer(query);
    calls_->by_address.at(query.address).reset();
    if (leader) return leader;
  }
  return std::nullopt;
}

// Each query opens a new connection, to avoid gRPC's back-off after a failed one.
void LeaderSearch::Ask(const std::string& address, Query& query) {
  query.address = address;
  query.channel = Dial(address, security_);
  PresentToken(query.context, security_);
  query.context.set_deadline(std::chrono::system_clock::now() + kAnswerPatience);
  query.call =
      proto::LeaderService::Stub(query.channel).AsyncLocate(&query.context, {}, &calls_->answers);
  query.call->Finish(&query.answer, &query.outcome, &query);
}

std::optional<FoundLeader> LeaderSearch::OnAnswer(const Query& query) {
  if (!query.outcome.ok()) {
    OnFailure(query);
    return std::nullopt;
  }
  const proto::Whereabouts& answer = query.answer;
  if (answer.leads()) return FoundLeader{query.address, query.channel, answer.lease_ms()};
  findings_[query.address] = DescribeStandby(answer);
  lease_ms_ = std::max(lease_ms_, answer.lease_ms());
  if (!answer.leader().empty()) calls_->by_address.try_emplace(answer.leader());
  return std::nullopt;
}

void LeaderSearch::OnFailure(const Query& query) {
  std::string& finding = findings_[query.address];
  if (auto rejection = ExplainRejection(query.outcome, query.address, security_)) {
    finding = *std::move(rejection);
    rejected_ = true;
    calls_->paused_until[query.address] = std::chrono::steady_clock::now() + kPauseAfterRejection;
    return;
  }
  const bool silent = query.outcome.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
  finding = silent ? "does not answer" : "cannot be reached";
}

}  // namespace weir
