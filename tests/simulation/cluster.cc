#include "tests/simulation/cluster.h"

#include <utility>

#include "common/base/check.h"
#include "common/base/log.h"

namespace weir::sim {
namespace {

constexpr int64_t kHeartbeatTimeoutMs = 1000;
constexpr int64_t kLeaseMs = 2000;
constexpr int64_t kPulse = 250 * kMs;
constexpr int64_t kRetryPause = 100 * kMs;

template <typename Message>
Message Parse(const std::string& bytes) {
  Message message;
  WEIR_CHECK(message.ParseFromString(bytes));
  return message;
}

}  // namespace

Cluster::Cluster(Network& network, Shape shape, std::string work_folder)
    : network_(network), shape_(shape), work_folder_(std::move(work_folder)) {
  for (int i = 0; i < shape.jobmanagers; ++i) Start(fmt::format("jm{}", i), true, 0);
  for (int i = 0; i < shape.taskmanagers; ++i) Start(fmt::format("tm{}", i), false, 0);
}

std::vector<Cluster::Daemon*> Cluster::daemons() {
  std::vector<Daemon*> alive;
  for (Daemon& daemon : daemons_) {
    if (!daemon.process.dead) alive.push_back(&daemon);
  }
  return alive;
}

void Cluster::Replace(Daemon& daemon, int64_t delay) {
  daemon.replaced = true;
  Start(daemon.id, daemon.is_jobmanager, delay);
}

void Cluster::Start(const std::string& id, bool is_jobmanager, int64_t delay) {
  constexpr int64_t kHour = 3600 * kSecond;  // Whole ones, so that a log stays easy to follow.
  Daemon& daemon =
      daemons_.emplace_back(Daemon{.process = {.name = fmt::format("{}-{}", id, daemons_.size()),
                                               .frozen_until = Now() + delay,
                                               .clock_skew = Dice().Between(-2, 2) * kHour},
                                   .id = id,
                                   .is_jobmanager = is_jobmanager});
  Spawn(daemon.process, [this, &daemon] {
    log::Info("FAULTS: {} starts", daemon.process.name);
    daemon.is_jobmanager ? RunJobManager(daemon) : RunTaskManager(daemon);
  });
}

// The youngest, if several think that they lead.
Cluster::Daemon* Cluster::Leader() {
  Daemon* leader = nullptr;
  for (Daemon* daemon : daemons()) {
    if (daemon->leadership && daemon->leadership->standing().leads()) leader = daemon;
  }
  return leader;
}

bool Cluster::Ask(std::function<void(jobmanager::JobManager&)> request) {
  Daemon* const leader = Leader();
  if (leader == nullptr) return false;
  Spawn(leader->process, [jobmanager = leader->leadership->standing().jobmanager,
                          request = std::move(request)] { request(*jobmanager); });
  return true;
}

void Cluster::Drain(Daemon& daemon, int64_t patience_ms) {
  if (daemon.taskmanager != nullptr) daemon.taskmanager->Drain(patience_ms);
  if (!daemon.leadership) return;
  const jobmanager::Leadership::Standing standing = daemon.leadership->standing();
  if (standing.leads()) standing.jobmanager->Drain(patience_ms);
}

void Cluster::RunJobManager(Daemon& daemon) const {
  jobmanager::ElectionOptions election = {.lease_ms = kLeaseMs};
  if (shape_.elects) election.etcd_urls = {"etcd"};
  // Where the real one exits, its supervisor starts it again.
  while (true) {
    auto opened = jobmanager::Leadership::Open(
        kStorageUrl, {.heartbeat_timeout_ms = kHeartbeatTimeoutMs}, election);
    if (opened.ok() && (*opened)->Start(daemon.process.name, "").ok()) {
      daemon.leadership = *std::move(opened);
      return;
    }
    Sleep(kRetryPause);
  }
}

void Cluster::RunTaskManager(Daemon& daemon) {
  const auto taskmanager = taskmanager::TaskManager::Start({.id = daemon.id,
                                                            .slots = shape_.slots_each,
                                                            .memory_bytes = shape_.memory_bytes,
                                                            .work_dir = work_folder_,
                                                            .listen = daemon.process.name + ":1"});
  WEIR_CHECK(taskmanager.ok());
  daemon.taskmanager = taskmanager->get();
  while (true) {
    if (Daemon* const leader = Leader()) HoldSession(**taskmanager, *leader);
    Sleep(kRetryPause);
  }
}

void Cluster::HoldSession(taskmanager::TaskManager& taskmanager, Daemon& leader) {
  const std::shared_ptr<Connection> line = network_.Connect(Self(), leader.process, true);
  Spawn(leader.process,
        [&leader, line, &client = Self()] { ServeSession(*leader.leadership, line, client); });
  taskmanager.OnConnected([line, &leader](const proto::ToJobManager& message) {
    line->Send(leader.process, message.SerializeAsString());
  });
  while (const std::optional<std::string> bytes = line->Receive(Now() + kLeaseMs * kMs)) {
    auto message = Parse<proto::ToTaskManager>(*bytes);
    if (message.has_refused()) break;
    if (!bytes->empty()) taskmanager.OnMessage(std::move(message));
  }
  line->Close();
  taskmanager.OnDisconnected();
}

void Cluster::ServeSession(const jobmanager::Leadership& leadership,
                           const std::shared_ptr<Connection>& line, Process& client) {
  const jobmanager::Leadership::Standing standing = leadership.standing();
  if (!standing.leads()) return line->Close();
  const jobmanager::SessionId session = standing.jobmanager->Connect(
      {.send = [line,
                &client](const auto& message) { line->Send(client, message.SerializeAsString()); },
       .close = [line] { line->Close(); }});
  for (int64_t pulse = Now() + kPulse;;) {
    if (const std::optional<std::string> bytes = line->Receive(pulse)) {
      if (!bytes->empty())
        standing.jobmanager->Deliver(session, Parse<proto::ToJobManager>(*bytes));
    } else if (line->open() && standing.leads()) {
      line->Send(client, "");
      pulse = Now() + kPulse;
    } else {
      break;
    }
  }
  line->Close();
  standing.jobmanager->Disconnect(session);
}

}  // namespace weir::sim
