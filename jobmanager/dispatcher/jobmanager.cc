#include "jobmanager/dispatcher/jobmanager.h"

#include <atomic>
#include <future>
#include <optional>
#include <utility>

#include "common/base/text.h"
#include "connectors/sink.h"
#include "connectors/source.h"
#include "jobmanager/base/event_loop.h"
#include "jobmanager/dispatcher/dispatcher.h"
#include "jobmanager/ha/takeover.h"

namespace weir::jobmanager {
namespace {

Connectors RealConnectors() {
  return {.plan_splits =
              [](const proto::Source& spec, int parallelism) {
                return connectors::PlanSplits(spec, parallelism, SystemClock());
              },
          .check_sink = connectors::CheckSink,
          .settle_sink = connectors::SettleSink};
}

// Runs `request` on the loop and waits for its reply. A reply that is dropped, as all are when the
// JobManager stops, is a failure.
template <typename T>
absl::StatusOr<T> Ask(EventLoop& loop, std::function<void(Reply<T>)> request) {
  absl::StatusOr<T> answer =
      Unavailable("the JobManager is stopping, so the request may or may not have taken effect");
  const auto done = std::make_shared<std::promise<void>>();
  std::shared_ptr<absl::StatusOr<T>> slot(&answer, [done](auto*) { done->set_value(); });
  loop.Post([request = std::move(request), slot = std::move(slot)] {
    request([slot](absl::StatusOr<T> given) { *slot = std::move(given); });
  });
  done->get_future().wait();
  return answer;
}

}  // namespace

struct JobManager::Parts {
  Parts(std::shared_ptr<Storage> storage, const Policy& policy, std::vector<StoredJob> jobs)
      : environment{SystemClock(), loop, std::move(storage), RealConnectors(), policy},
        stored_jobs(std::move(jobs)) {}

  EventLoop loop;
  Environment environment;
  std::vector<StoredJob> stored_jobs;    // Until Start.
  std::optional<Dispatcher> dispatcher;  // From Start to Stop.
  std::atomic<int64_t> sessions = 0;
};

absl::StatusOr<std::unique_ptr<JobManager>> JobManager::Open(const std::string& storage_url,
                                                             const Policy& policy) {
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage, OpenStorage(storage_url));
  if (const std::string url = storage->UrlOf(""); url != Printable(url)) {
    return Invalid("cannot use {} as storage: its path must be printable UTF-8", Printable(url));
  }
  if (!policy.resume_on_submit) WEIR_RETURN_IF_ERROR(ProbeStorage(*storage));
  return For({}, std::move(storage), policy);
}

std::unique_ptr<JobManager> JobManager::For(std::vector<StoredJob> jobs,
                                            std::shared_ptr<Storage> storage,
                                            const Policy& policy) {
  return std::unique_ptr<JobManager>(
      new JobManager(std::make_unique<Parts>(std::move(storage), policy, std::move(jobs))));
}

JobManager::JobManager(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

absl::Status JobManager::Claim() {
  WEIR_ASSIGN_OR_RETURN(parts_->stored_jobs, ClaimJobs(parts_->environment.storage));
  return absl::OkStatus();
}

void JobManager::Start() {
  Dispatcher& dispatcher =
      parts_->dispatcher.emplace(parts_->environment, std::move(parts_->stored_jobs));
  parts_->loop.Start([&dispatcher] { return dispatcher.Advance(); });
}

JobManager::~JobManager() { Stop(); }

bool JobManager::Drain(int64_t patience_ms) {
  const auto drain = [&](auto reply) { parts_->dispatcher->Drain(patience_ms, std::move(reply)); };
  return Ask<bool>(parts_->loop, drain).value_or(false);
}

void JobManager::Stop() {
  parts_->loop.Stop();
  parts_->dispatcher.reset();
}

std::string JobManager::storage_url() const { return parts_->environment.storage->UrlOf(""); }

SessionId JobManager::Connect(SessionLink link) {
  const SessionId session(++parts_->sessions);
  parts_->loop.Post(
      [this, session, link = std::move(link)] { parts_->dispatcher->OnConnected(session, link); });
  return session;
}

void JobManager::Deliver(SessionId session, proto::ToJobManager message) {
  parts_->loop.Post([this, session, message = std::move(message)] {
    parts_->dispatcher->OnMessage(session, message);
  });
}

void JobManager::Disconnect(SessionId session) {
  parts_->loop.Post([this, session] { parts_->dispatcher->OnDisconnected(session); });
}

absl::StatusOr<proto::JobStatus> JobManager::Submit(const proto::SubmitRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->Submit(request, std::move(reply)); });
}

absl::StatusOr<proto::StateMatch> JobManager::PreviewState(const proto::SubmitRequest& request) {
  return Ask<proto::StateMatch>(parts_->loop, [&](auto reply) {
    parts_->dispatcher->PreviewState(request, std::move(reply));
  });
}

absl::StatusOr<proto::JobStatus> JobManager::Update(const proto::SubmitRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->Update(request, std::move(reply)); });
}

absl::StatusOr<proto::JobStatus> JobManager::Rescale(const proto::RescaleRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->Rescale(request, std::move(reply)); });
}

absl::StatusOr<proto::Savepoint> JobManager::TakeSavepoint(const proto::SavepointRequest& request) {
  return Ask<proto::Savepoint>(parts_->loop, [&](auto reply) {
    parts_->dispatcher->TakeSavepoint(request, std::move(reply));
  });
}

absl::StatusOr<proto::JobStatus> JobManager::GetJob(const proto::JobRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->GetJob(request, std::move(reply)); });
}

absl::StatusOr<proto::JobStatus> JobManager::Cancel(const proto::JobRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->Cancel(request, std::move(reply)); });
}

absl::StatusOr<proto::JobStatus> JobManager::Suspend(const proto::JobRequest& request) {
  return Ask<proto::JobStatus>(
      parts_->loop, [&](auto reply) { parts_->dispatcher->Suspend(request, std::move(reply)); });
}

absl::StatusOr<proto::CheckpointSummary> JobManager::TriggerCheckpoint(
    const proto::JobRequest& request) {
  return Ask<proto::CheckpointSummary>(parts_->loop, [&](auto reply) {
    parts_->dispatcher->TriggerCheckpoint(request, std::move(reply));
  });
}

absl::StatusOr<proto::CheckpointList> JobManager::ListCheckpoints(
    const proto::JobRequest& request) {
  return Ask<proto::CheckpointList>(parts_->loop, [&](const auto& reply) {
    reply(parts_->dispatcher->ListCheckpoints(request));
  });
}

absl::StatusOr<proto::JobList> JobManager::ListJobs() {
  return Ask<proto::JobList>(parts_->loop,
                             [&](const auto& reply) { reply(parts_->dispatcher->ListJobs()); });
}

absl::StatusOr<proto::JobList> JobManager::ListJobsInFull() {
  return Ask<proto::JobList>(
      parts_->loop, [&](const auto& reply) { reply(parts_->dispatcher->ListJobsInFull()); });
}

absl::StatusOr<JobDetails> JobManager::GetDetails(const proto::JobRequest& request) {
  return Ask<JobDetails>(
      parts_->loop, [&](const auto& reply) { reply(parts_->dispatcher->GetDetails(request)); });
}

absl::StatusOr<proto::TaskManagerList> JobManager::ListTaskManagers() {
  return Ask<proto::TaskManagerList>(
      parts_->loop, [&](const auto& reply) { reply(parts_->dispatcher->ListTaskManagers()); });
}

proto::JobRequest RequestFor(const std::string& job, int64_t wait_ms) {
  proto::JobRequest request;
  request.set_job(Printable(job));
  request.set_wait_ms(wait_ms);
  return request;
}

}  // namespace weir::jobmanager
