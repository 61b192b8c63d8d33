#include "jobmanager/server.h"

#include <array>
#include <chrono>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/graph/plugins.h"
#include "common/net/outbox.h"
#include "common/net/transport.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "jobmanager/web/site.h"
#include "proto/client_service.grpc.pb.h"
#include "proto/control_service.grpc.pb.h"
#include "proto/leader_service.grpc.pb.h"

namespace weir::jobmanager {
namespace {

// How long a TaskManager gets to read a refusal and hang up, before its stream is cut.
constexpr std::chrono::milliseconds kHangUpGrace(250);
// How often a leader sends an empty message, by which TaskManagers know that it is not frozen.
constexpr std::chrono::milliseconds kKeepAlive(100);
// Well above the largest plan that the planner makes.
constexpr int64_t kMaxRequestBytes = 4 << 20;

// The part of a session that its SessionLink shares with the threads that serve it.
struct SessionQueue {
  void Close() {
    outbox.Close();
    std::call_once(once, [this] { closed.set_value(); });
  }

  Outbox<proto::ToTaskManager> outbox;
  std::once_flag once;
  std::promise<void> closed;
};

absl::Status NotLeading() { return Unavailable("the JobManager has just lost the lead"); }

// With this type the handler reads the request itself, so it can authenticate the caller first.
template <typename Request, typename Response>
using UnaryCall = grpc::ServerUnaryStreamer<Request, Response>;

class LeaderService final : public proto::LeaderService::StreamedUnaryService {
 public:
  LeaderService(const Leadership& leadership, const ElectionOptions& election,
                const Listener& listener)
      : leadership_(leadership),
        listener_(listener),
        lease_ms_(election.etcd_urls.empty() ? 0 : election.lease_ms) {}

  grpc::Status StreamedLocate(grpc::ServerContext* context,
                              UnaryCall<proto::LocateRequest, proto::Whereabouts>* call) override {
    if (const absl::Status entry = listener_.Admit(*context); !entry.ok()) return ToGrpc(entry);
    if (proto::LocateRequest request; !call->Read(&request)) return grpc::Status::CANCELLED;
    proto::Whereabouts response;
    const Leadership::Standing standing = leadership_.standing();
    response.set_leads(standing.leads());
    response.set_leader(standing.leader);
    response.set_trouble(standing.trouble);
    response.set_lease_ms(lease_ms_);
    call->Write(response);
    return grpc::Status::OK;
  }

 private:
  const Leadership& leadership_;
  const Listener& listener_;
  const int64_t lease_ms_;
};

class ControlService final : public proto::ControlService::Service {
 public:
  ControlService(const Leadership& leadership, const Listener& listener)
      : leadership_(leadership), listener_(listener) {}

  // A frozen peer can block both reading and writing, so this thread does neither.
  grpc::Status Session(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<proto::ToTaskManager, proto::ToJobManager>* stream) override {
    if (const absl::Status entry = listener_.Admit(*context); !entry.ok()) return ToGrpc(entry);
    const Leadership::Standing standing = leadership_.standing();
    if (!standing.leads()) return ToGrpc(NotLeading());
    JobManager& jobmanager = *standing.jobmanager;
    const auto queue = std::make_shared<SessionQueue>();
    const SessionId session = jobmanager.Connect(
        {.send = [queue](const proto::ToTaskManager& message) { queue->outbox.Push(message); },
         .close = [queue] { queue->Close(); }});
    const std::jthread writer([&] {
      while (const std::optional<proto::ToTaskManager> message = queue->outbox.Pop()) {
        if (!stream->Write(*message)) break;
      }
    });
    const std::future<void> reader = std::async(std::launch::async, [&] {
      for (proto::ToJobManager message; stream->Read(&message);) {
        jobmanager.Deliver(session, std::exchange(message, {}));
      }
      jobmanager.Disconnect(session);
      queue->Close();
    });
    const std::future<void> closed = queue->closed.get_future();
    while (closed.wait_for(kKeepAlive) == std::future_status::timeout) {
      standing.leads() ? queue->outbox.Push({}) : queue->Close();
    }
    reader.wait_for(kHangUpGrace);
    context->TryCancel();
    return grpc::Status::OK;
  }

 private:
  const Leadership& leadership_;
  const Listener& listener_;
};

grpc::Status Refuse(grpc::ServerContext* context, const absl::Status& refusal) {
  context->AddTrailingMetadata(kRefusalTrailer, "1");
  // The message travels in a header, and gRPC drops those beyond 8 KiB.
  return ToGrpc(absl::Status(refusal.code(), Excerpt(MessageOf(refusal), 2'000)));
}

class ClientService final : public proto::ClientService::StreamedUnaryService {
 public:
  ClientService(const Leadership& leadership, const Listener& listener)
      : leadership_(leadership), listener_(listener) {}

// Each RPC calls the JobManager's method of the same name.
#define WEIR_FORWARD(Name, Request, Response)                                              \
  grpc::Status Streamed##Name(grpc::ServerContext* context,                                \
                              UnaryCall<proto::Request, proto::Response>* call) override { \
    return Forward(context, *call, &JobManager::Name);                                     \
  }
  WEIR_FORWARD(Submit, SubmitRequest, JobStatus)
  WEIR_FORWARD(PreviewState, SubmitRequest, StateMatch)
  WEIR_FORWARD(Update, SubmitRequest, JobStatus)
  WEIR_FORWARD(Rescale, RescaleRequest, JobStatus)
  WEIR_FORWARD(TakeSavepoint, SavepointRequest, Savepoint)
  WEIR_FORWARD(GetJob, JobRequest, JobStatus)
  WEIR_FORWARD(Cancel, JobRequest, JobStatus)
  WEIR_FORWARD(ListJobs, ListRequest, JobList)
  WEIR_FORWARD(ListTaskManagers, ListRequest, TaskManagerList)
  WEIR_FORWARD(ListCheckpoints, JobRequest, CheckpointList)
  WEIR_FORWARD(TriggerCheckpoint, JobRequest, CheckpointSummary)
#undef WEIR_FORWARD

 private:
  template <typename Request, typename Response, typename Method>
  grpc::Status Forward(grpc::ServerContext* context, UnaryCall<Request, Response>& call,
                       Method method) {
    const absl::StatusOr<Response> answer = Answer(*context, call, method);
    if (!answer.ok()) return Refuse(context, answer.status());
    call.Write(*answer);
    return grpc::Status::OK;
  }

  template <typename Request, typename Response, typename Method>
  absl::StatusOr<Response> Answer(const grpc::ServerContext& context,
                                  UnaryCall<Request, Response>& call, Method method) {
    WEIR_RETURN_IF_ERROR(listener_.Admit(context));
    Request request;
    if (!call.Read(&request)) return Invalid("the request cannot be read");
    int64_t library_bytes = 0;
    if constexpr (std::is_same_v<Request, proto::SubmitRequest>) {
      for (const std::string& library : request.libraries()) library_bytes += std::ssize(library);
    }
    if (library_bytes > kMaxPluginBytes) {
      return Invalid("a job's plug-ins are at most {}", FormatBytes(kMaxPluginBytes));
    }
    if (static_cast<int64_t>(request.ByteSizeLong()) - library_bytes > kMaxRequestBytes) {
      return Invalid("a request is at most {}", FormatBytes(kMaxRequestBytes));
    }
    const Leadership::Standing standing = leadership_.standing();
    if (!standing.leads()) return NotLeading();
    absl::StatusOr<Response> answer;
    if constexpr (std::is_invocable_v<Method, JobManager&>) {
      answer = std::invoke(method, *standing.jobmanager);
    } else {
      answer = std::invoke(method, *standing.jobmanager, request);
    }
    // After losing the leadership, the answer may be wrong: for example, that the job has failed.
    if (standing.leads()) return answer;
    return Annotate(NotLeading(), "the request may or may not have taken effect");
  }

  const Leadership& leadership_;
  const Listener& listener_;
};

class GrpcServer final : public JobManagerServer {
 public:
  GrpcServer(std::unique_ptr<Leadership> leadership, const JobManagerOptions& options)
      : leadership_(std::move(leadership)),
        security_(options.security),
        listener_(security_),
        leader_(*leadership_, options.election, listener_),
        control_(*leadership_, listener_),
        client_(*leadership_, listener_) {}

  ~GrpcServer() override {
    // Stop the JobManager first, so that it does not treat the closing sessions as failures.
    leadership_->Stop();
    listener_.Stop();
  }

  bool Drain(int64_t timeout_ms) override {
    const Leadership::Standing standing = leadership_->standing();
    return !standing.leads() || standing.jobmanager->Drain(timeout_ms);
  }

  absl::Status Serve(const JobManagerOptions& options) {
    const std::string& listen = options.listen;
    const std::array<grpc::Service*, 3> services = {&leader_, &control_, &client_};
    WEIR_RETURN_IF_ERROR(listener_.Start(listen, services));
    const std::string host = listen.substr(0, listen.rfind(':'));
    log::Info("The JobManager is listening on {}:{}, with its storage in {}", host,
              listener_.port(), leadership_->storage_url());
    std::string advertise = options.advertise.empty() ? host : options.advertise;
    if (advertise.find(':') == std::string::npos || advertise.ends_with(']')) {
      advertise += fmt::format(":{}", listener_.port());
    }
    WEIR_ASSIGN_OR_RETURN(const std::string url,
                          ServeHttp(options, advertise.substr(0, advertise.rfind(':'))));
    // Start last, so that a second process, which finds the port taken, takes over no job.
    return leadership_->Start(advertise, url);
  }

 private:
  // Returns its URL, or nothing if no HTTP is wanted.
  absl::StatusOr<std::string> ServeHttp(const JobManagerOptions& options, const std::string& host) {
    if (options.http.listen.empty()) return "";
    HttpOptions http = options.http;
    http.host_names.push_back(host);
    WEIR_ASSIGN_OR_RETURN(
        http_, HttpServer::Start(http, security_, JobManagerRoutes(*leadership_, options.planner)));
    log::Info("The dashboard is at {}", http_->Url(host));
    return http_->Url(host);
  }

  const std::unique_ptr<Leadership> leadership_;
  const Security security_;
  Listener listener_;
  LeaderService leader_;
  ControlService control_;
  ClientService client_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<JobManagerServer>> JobManagerServer::Start(
    const JobManagerOptions& options) {
  WEIR_RETURN_IF_ERROR(CheckExposure(options.security, options.listen));
  if (!options.http.listen.empty()) {
    WEIR_RETURN_IF_ERROR(CheckExposure(options.security, options.http.listen));
  }
  WEIR_ASSIGN_OR_RETURN(auto leadership,
                        Leadership::Open(options.storage_url, options.policy, options.election));
  auto server = std::make_unique<GrpcServer>(std::move(leadership), options);
  WEIR_RETURN_IF_ERROR(server->Serve(options));
  return server;
}

}  // namespace weir::jobmanager
