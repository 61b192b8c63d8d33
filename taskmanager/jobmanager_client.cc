#include "taskmanager/jobmanager_client.h"

#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "common/base/log.h"
#include "common/base/worker.h"
#include "common/net/leader_search.h"
#include "common/net/outbox.h"
#include "common/net/transport.h"
#include "common/time/duration.h"
#include "proto/control_service.grpc.pb.h"

namespace weir::taskmanager {
namespace {

using ControlStream = grpc::ClientReaderWriter<proto::ToJobManager, proto::ToTaskManager>;

constexpr std::chrono::milliseconds kTick(100);

}  // namespace

class JobManagerClient::Loop {
 public:
  Loop(std::vector<std::string> addresses, Security security, TaskManager& taskmanager)
      : addresses_(std::move(addresses)),
        security_(std::move(security)),
        taskmanager_(taskmanager) {}

  ~Loop() {
    stopping_ = true;
    thread_.join();
  }

 private:
  void Run() {
    NameThisThread("jobmanager");
    while (const std::optional<FoundLeader> leader = FindLeader()) {
      const std::string problem = RunSession(*leader);
      if (stopping_) return;
      Report(leader->address, problem);
      std::this_thread::sleep_for(kTick);
    }
  }

  // Empty if stopped first.
  std::optional<FoundLeader> FindLeader() {
    LeaderSearch search(addresses_, security_);
    while (!stopping_) {
      if (std::optional<FoundLeader> leader = search.Step()) return leader;
      for (const auto& [address, finding] : search.findings()) Report(address, finding);
    }
    return std::nullopt;
  }

  void Report(const std::string& address, const std::string& problem) {
    if (std::exchange(reported_[address], problem) == problem) return;
    log::Warning("The JobManager at {} {}; trying again", address, problem);
  }

  // Returns why the session ended. A frozen peer can block both reading and writing, so this thread
  // does neither.
  std::string RunSession(const FoundLeader& leader) {
    grpc::ClientContext call;
    PresentToken(call, security_);
    const auto stream = proto::ControlService::NewStub(leader.channel)->Session(&call);
    Outbox<proto::ToJobManager> outbox;
    std::thread writer([&] {
      NameThisThread("jobmanager-out");
      while (const std::optional<proto::ToJobManager> message = outbox.Pop()) {
        if (!stream->Write(*message)) return;
      }
    });
    taskmanager_.OnConnected([&](proto::ToJobManager message) { outbox.Push(std::move(message)); });
    std::future<std::string> reader =
        std::async(std::launch::async, [&] { return Receive(call, *stream, leader.address); });

    const bool fell_silent = AwaitEnd(reader, leader.lease_ms);
    call.TryCancel();
    const std::string problem = reader.get();
    taskmanager_.OnDisconnected();
    outbox.Close();
    writer.join();
    stream->Finish();
    return fell_silent ? fmt::format("has been silent for {}, so every task here stops",
                                     FormatDuration(leader.lease_ms))
                       : problem;
  }

  // Returns true if the leader has been silent for a whole lease, and so has lost its leadership.
  // Time is counted in ticks, so that a pause of this process does not count as silence.
  bool AwaitEnd(const std::future<std::string>& reader, int64_t lease_ms) {
    silent_ms_ = 0;
    while (!stopping_ && reader.wait_for(kTick) == std::future_status::timeout) {
      silent_ms_ += kTick.count();
      if (lease_ms > 0 && silent_ms_ >= lease_ms) return true;
    }
    return false;
  }

  // Returns why the stream ended.
  std::string Receive(const grpc::ClientContext& call, ControlStream& stream,
                      const std::string& address) {
    NameThisThread("jobmanager-in");
    std::string problem = "cannot be reached";
    bool checked = false;
    for (proto::ToTaskManager message; stream.Read(&message);) {
      if (!std::exchange(checked, true)) {
        if (const absl::Status fit = CheckServerUser(call, security_); !fit.ok()) {
          return MessageOf(fit);
        }
      }
      silent_ms_ = 0;
      if (message.has_refused()) return "refuses this TaskManager: " + message.refused().reason();
      if (message.has_registered()) {
        log::Info("Registered with the JobManager at {}", address);
        reported_.clear();
        problem = "has ended the session, so every task here stops";
      }
      if (message.kind_case() != proto::ToTaskManager::KIND_NOT_SET) {
        taskmanager_.OnMessage(std::exchange(message, {}));
      }
    }
    return problem;
  }

  const std::vector<std::string> addresses_;
  const Security security_;
  TaskManager& taskmanager_;
  // The last problem logged for each address. During a session only its reader touches this.
  std::map<std::string, std::string> reported_;
  std::atomic<int64_t> silent_ms_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_{[this] { Run(); }};
};

JobManagerClient::JobManagerClient(std::vector<std::string> addresses, Security security,
                                   TaskManager& taskmanager)
    : loop_(std::make_unique<Loop>(std::move(addresses), std::move(security), taskmanager)) {}

JobManagerClient::~JobManagerClient() = default;

}  // namespace weir::taskmanager
