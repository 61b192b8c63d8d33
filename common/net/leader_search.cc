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

struct LeaderSearch::Inquiry {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<proto::Whereabouts>> call;
  proto::Whereabouts answer;
  grpc::Status outcome;
};

struct LeaderSearch::Calls {
  grpc::CompletionQueue answers;
  std::map<std::string, std::optional<Inquiry>> by_address;  // Empty between two inquiries.
  std::map<std::string, std::chrono::steady_clock::time_point> paused_until;
};

LeaderSearch::LeaderSearch(const std::vector<std::string>& addresses, Security security)
    : security_(std::move(security)), calls_(std::make_unique<Calls>()) {
  for (const std::string& address : addresses) calls_->by_address.try_emplace(address);
}

LeaderSearch::~LeaderSearch() {
  for (auto& [address, inquiry] : calls_->by_address) {
    if (inquiry) inquiry->context.TryCancel();
  }
  calls_->answers.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; calls_->answers.Next(&tag, &ok);) {
  }
}

std::optional<FoundLeader> LeaderSearch::Step() {
  for (auto& [address, inquiry] : calls_->by_address) {
    const bool paused = std::chrono::steady_clock::now() < calls_->paused_until[address];
    if (!inquiry && !paused) Ask(address, inquiry.emplace());
  }
  const auto deadline = std::chrono::system_clock::now() + kStep;
  void* tag = nullptr;
  bool ok = false;
  while (calls_->answers.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) {
    const Inquiry& inquiry = *static_cast<Inquiry*>(tag);
    std::optional<FoundLeader> leader = OnAnswer(inquiry);
    calls_->by_address.at(inquiry.address).reset();
    if (leader) return leader;
  }
  return std::nullopt;
}

// Each inquiry dials anew, and so never sits out the back-off of a connection that failed.
void LeaderSearch::Ask(const std::string& address, Inquiry& inquiry) {
  inquiry.address = address;
  inquiry.channel = Dial(address, security_);
  PresentToken(inquiry.context, security_);
  inquiry.context.set_deadline(std::chrono::system_clock::now() + kAnswerPatience);
  inquiry.call = proto::LeaderService::Stub(inquiry.channel)
                     .AsyncLocate(&inquiry.context, {}, &calls_->answers);
  inquiry.call->Finish(&inquiry.answer, &inquiry.outcome, &inquiry);
}

std::optional<FoundLeader> LeaderSearch::OnAnswer(const Inquiry& inquiry) {
  if (!inquiry.outcome.ok()) {
    OnFailure(inquiry);
    return std::nullopt;
  }
  const proto::Whereabouts& answer = inquiry.answer;
  if (answer.leads()) return FoundLeader{inquiry.address, inquiry.channel, answer.lease_ms()};
  findings_[inquiry.address] = DescribeStandby(answer);
  lease_ms_ = std::max(lease_ms_, answer.lease_ms());
  if (!answer.leader().empty()) calls_->by_address.try_emplace(answer.leader());
  return std::nullopt;
}

void LeaderSearch::OnFailure(const Inquiry& inquiry) {
  std::string& finding = findings_[inquiry.address];
  if (auto rejection = ExplainRejection(inquiry.outcome, inquiry.address, security_)) {
    finding = *std::move(rejection);
    rejected_ = true;
    calls_->paused_until[inquiry.address] = std::chrono::steady_clock::now() + kPauseAfterRejection;
    return;
  }
  const bool silent = inquiry.outcome.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
  finding = silent ? "does not answer" : "cannot be reached";
}

}  // namespace weir
