#include "cli/client.h"

#include <chrono>
#include <optional>
#include <utility>

#include "common/net/leader_search.h"
#include "common/net/transport.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/server.h"
#include "proto/client_service.grpc.pb.h"

namespace weir::cli {
namespace {

using Stub = proto::ClientService::Stub;

// Long enough for a JobManager that a script has only just started.
constexpr int64_t kConnectTimeoutMs = 2'000;
// Added to the lease once a standby has answered, to give etcd and the new leader time.
constexpr int64_t kElectionTimeoutMs = 4'000;
constexpr int64_t kAnswerTimeoutMs = 10'000;

auto After(int64_t span_ms) {
  return std::chrono::system_clock::now() + std::chrono::milliseconds(span_ms);
}

class GrpcClient final : public Client {
 public:
  GrpcClient(std::string address, const std::shared_ptr<grpc::Channel>& channel, Security security)
      : address_(std::move(address)), security_(std::move(security)), stub_(channel) {}

  absl::StatusOr<proto::JobStatus> Submit(const proto::SubmitRequest& request) override {
    return Call(&Stub::Submit, request, std::nullopt);
  }
  absl::StatusOr<proto::StateMatch> PreviewState(const proto::SubmitRequest& request) override {
    return Call(&Stub::PreviewState, request, std::nullopt);
  }
  absl::StatusOr<proto::JobStatus> Update(const proto::SubmitRequest& request) override {
    return Call(&Stub::Update, request, std::nullopt);
  }
  absl::StatusOr<proto::JobStatus> Rescale(const proto::RescaleRequest& request) override {
    return Call(&Stub::Rescale, request, std::nullopt);
  }
  absl::StatusOr<proto::Savepoint> TakeSavepoint(const proto::SavepointRequest& request) override {
    return Call(&Stub::TakeSavepoint, request, std::nullopt);
  }
  absl::StatusOr<proto::JobStatus> GetJob(const std::string& job, int64_t wait_ms) override {
    return Call(&Stub::GetJob, jobmanager::RequestFor(job, wait_ms), wait_ms);
  }
  absl::StatusOr<proto::JobStatus> Cancel(const std::string& job, int64_t wait_ms) override {
    return Call(&Stub::Cancel, jobmanager::RequestFor(job, wait_ms), wait_ms);
  }
  absl::StatusOr<proto::CheckpointSummary> TriggerCheckpoint(const std::string& job) override {
    return Call(&Stub::TriggerCheckpoint, jobmanager::RequestFor(job), std::nullopt);
  }
  absl::StatusOr<proto::CheckpointList> ListCheckpoints(const std::string& job) override {
    return Call(&Stub::ListCheckpoints, jobmanager::RequestFor(job), 0);
  }
  absl::StatusOr<proto::JobList> ListJobs() override { return Call(&Stub::ListJobs, {}, 0); }
  absl::StatusOr<proto::TaskManagerList> ListTaskManagers() override {
    return Call(&Stub::ListTaskManagers, {}, 0);
  }

 private:
  // `wait_ms` is how long the JobManager may take. If that is unknown there is no deadline, and the
  // channel's pings detect a frozen JobManager.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, std::optional<int64_t> wait_ms) {
    grpc::ClientContext context;
    PresentToken(context, security_);
    if (wait_ms) context.set_deadline(After(*wait_ms + kAnswerTimeoutMs));
    Response response;
    const grpc::Status outcome = (stub_.*method)(&context, request, &response);
    if (outcome.ok()) return response;
    if (context.GetServerTrailingMetadata().contains(jobmanager::kRefusalTrailer))
      return FromGrpc(outcome);
    return Unavailable("the JobManager at {} did not answer: {}", address_,
                       outcome.error_message());
  }

  const std::string address_;
  const Security security_;
  Stub stub_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::vector<std::string>& addresses,
                                                        const Security& security) {
  LeaderSearch search(addresses, security);
  const int64_t began_ms = SystemClock().SteadyMs();
  for (int64_t timeout_ms = kConnectTimeoutMs; SystemClock().SteadyMs() < began_ms + timeout_ms;) {
    if (const std::optional<FoundLeader> leader = search.Step()) {
      return std::make_unique<GrpcClient>(leader->address, leader->channel, security);
    }
    if (search.rejected() && addresses.size() == 1) break;
    if (search.lease_ms() > 0) timeout_ms = search.lease_ms() + kElectionTimeoutMs;
  }
  std::string findings;
  for (const auto& [address, finding] : search.findings()) {
    findings += fmt::format("{}{} {}", findings.empty() ? "" : "; ", address, finding);
  }
  if (search.rejected()) return Unmet("the JobManager at {}", findings);
  if (search.lease_ms() > 0) return Unavailable("no JobManager leads; {}", findings);
  return Unavailable(
      "cannot reach a JobManager at {}; start one with `weir jobmanager`, or name another with "
      "--jobmanager",
      jobmanager::ListOf(addresses));
}

}  // namespace weir::cli
