#include "jobmanager/dispatcher/jobmanager.h"

#include <atomic>
#include <functional>
#include <future>
#include <optional>
#include <type_traits>
#include <utility>

#include "common/base/text.h"
#include "connectors/sink.h"
#include "connectors/source.h"
#include "jobmanager/base/event_loop.h"
#include "jobmanager/dispatcher/dispatcher.h"

namespace weir::jobmanager {
namespace {

Connectors RealConnectors() {
  return {.plan_splits =
              [](const proto::Source& spec, int parallelism) {
                return connectors::PlanSplits(spec, parallelism, SystemClock());
              },
          .check_sink = connectors::CheckSink,
          .settle_sink = connectors::RecoverSink};
}

}  // namespace

struct JobManager::Parts {
  Parts(std::shared_ptr<Storage> storage, const Policy& policy)
      : environment{SystemClock(), loop, std::move(storage), RealConnectors(), policy} {}

  // Calls a method of the dispatcher on the event loop, and waits for its result. The method either
  // returns the result or takes a Reply. A Reply that is dropped, as at Stop, is a failure.
  template <typename T, typename Method, typename... Arguments>
  absl::StatusOr<T> Ask(Method method, const Arguments&... arguments) {
    absl::StatusOr<T> answer =
        Unavailable("the JobManager is stopping, so the request may or may not have taken effect");
    const auto done = std::make_shared<std::promise<void>>();
    std::shared_ptr<absl::StatusOr<T>> slot(&answer, [done](auto*) { done->set_value(); });
    loop.Post([&, slot = std::move(slot)] {
      if constexpr (std::is_invocable_v<Method, Dispatcher&, const Arguments&...>) {
        *slot = std::invoke(method, *dispatcher, arguments...);
      } else {
        std::invoke(method, *dispatcher, arguments...,
                    [slot](absl::StatusOr<T> given) { *slot = std::move(given); });
      }
    });
    done->get_future().wait();
    return answer;
  }

  EventLoop loop;
  Environment environment;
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
  return std::make_unique<JobManager>(std::move(storage), policy);
}

JobManager::JobManager(std::shared_ptr<Storage> storage, const Policy& policy)
    : parts_(std::make_unique<Parts>(std::move(storage), policy)) {}

void JobManager::Start(std::vector<StoredJob> jobs) {
  Dispatcher& dispatcher = parts_->dispatcher.emplace(parts_->environment, std::move(jobs));
  parts_->loop.Start([&dispatcher] { return dispatcher.Advance(); });
}

JobManager::~JobManager() { Stop(); }

bool JobManager::Drain(int64_t timeout_ms) {
  return parts_->Ask<bool>(&Dispatcher::Drain, timeout_ms).value_or(false);
}

void JobManager::Stop() {
  parts_->loop.Stop();
  parts_->dispatcher.reset();
}

const std::shared_ptr<Storage>& JobManager::storage() const { return parts_->environment.storage; }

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
  return parts_->Ask<proto::JobStatus>(&Dispatcher::Submit, request);
}

absl::StatusOr<proto::StateMatch> JobManager::PreviewState(const proto::SubmitRequest& request) {
  return parts_->Ask<proto::StateMatch>(&Dispatcher::PreviewState, request);
}

absl::StatusOr<proto::JobStatus> JobManager::Update(const proto::SubmitRequest& request) {
  return parts_->Ask<proto::JobStatus>(&Dispatcher::Update, request);
}

absl::StatusOr<proto::JobStatus> JobManager::Rescale(const proto::RescaleRequest& request) {
  return parts_->Ask<proto::JobStatus>(&Dispatcher::Rescale, request);
}

absl::StatusOr<proto::Savepoint> JobManager::TakeSavepoint(const proto::SavepointRequest& request) {
  return parts_->Ask<proto::Savepoint>(&Dispatcher::TakeSavepoint, request);
}

absl::StatusOr<proto::JobStatus> JobManager::GetJob(const proto::JobRequest& request) {
  return parts_->Ask<proto::JobStatus>(&Dispatcher::GetJob, request);
}

absl::StatusOr<proto::JobStatus> JobManager::Cancel(const proto::JobRequest& request) {
  return parts_->Ask<proto::JobStatus>(&Dispatcher::Cancel, request);
}

absl::StatusOr<proto::JobStatus> JobManager::Suspend(const proto::JobRequest& request) {
  return parts_->Ask<proto::JobStatus>(&Dispatcher::Suspend, request);
}

absl::StatusOr<proto::CheckpointSummary> JobManager::TriggerCheckpoint(
    const proto::JobRequest& request) {
  return parts_->Ask<proto::CheckpointSummary>(&Dispatcher::TriggerCheckpoint, request);
}

absl::StatusOr<proto::CheckpointList> JobManager::ListCheckpoints(
    const proto::JobRequest& request) {
  return parts_->Ask<proto::CheckpointList>(&Dispatcher::ListCheckpoints, request);
}

absl::StatusOr<proto::JobList> JobManager::ListJobs() {
  return parts_->Ask<proto::JobList>(&Dispatcher::ListJobs);
}

absl::StatusOr<proto::JobList> JobManager::ListJobsInFull() {
  return parts_->Ask<proto::JobList>(&Dispatcher::ListJobsInFull);
}

absl::StatusOr<JobDetails> JobManager::GetDetails(const proto::JobRequest& request) {
  return parts_->Ask<JobDetails>(&Dispatcher::GetDetails, request);
}

absl::StatusOr<proto::TaskManagerList> JobManager::ListTaskManagers() {
  return parts_->Ask<proto::TaskManagerList>(&Dispatcher::ListTaskManagers);
}

proto::JobRequest RequestFor(const std::string& job, int64_t wait_ms) {
  proto::JobRequest request;
  request.set_job(Printable(job));
  request.set_wait_ms(wait_ms);
  return request;
}

}  // namespace weir::jobmanager
