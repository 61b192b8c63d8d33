// `weir jobmanager` and `weir taskmanager`. Every flag of theirs is also a WEIR_* variable.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <absl/strings/str_split.h>

#include "cli/allocator.h"
#include "cli/command.h"
#include "cli/etcd_flags.h"
#include "cli/security_flags.h"
#include "cli/shared_flags.h"
#include "cli/signals.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/secrets.h"
#include "common/base/text.h"
#include "common/net/http_server.h"
#include "common/time/duration.h"
#include "jobmanager/server.h"
#include "planner/explain/describe.h"
#include "planner/planner.h"
#include "taskmanager/jobmanager_client.h"
#include "taskmanager/monitoring.h"
#include "taskmanager/taskmanager.h"

namespace weir::cli {
namespace {

absl::StatusOr<int64_t> ParseHeartbeatTimeout(const std::string& text) {
  constexpr int64_t kLeastMs = 500;
  WEIR_ASSIGN_OR_RETURN(const int64_t timeout_ms, ParseDuration(text));
  if (timeout_ms >= kLeastMs) return timeout_ms;
  return Invalid("it must be at least {}, to leave room for two heartbeats",
                 FormatDuration(kLeastMs));
}

absl::StatusOr<std::string> ParseName(const std::string& text) {
  if (!text.empty() && text == Printable(text)) return text;
  return Invalid("'{}' is empty, or is not printable text", Excerpt(text));
}

absl::StatusOr<int64_t> ParseLease(const std::string& text) {
  WEIR_ASSIGN_OR_RETURN(const int64_t lease_ms, ParseDuration(text));
  if (lease_ms >= 2'000 && lease_ms <= 3'600'000 && lease_ms % 1'000 == 0) return lease_ms;
  return Invalid("a lease is a whole number of seconds, from 2s to 1h");
}

absl::StatusOr<std::string> ParseHostOrAddress(const std::string& text) {
  const bool has_port = text.find(':') != std::string::npos && !text.ends_with(']');
  if (ParseAddress(has_port ? text : text + ":0").ok()) return text;
  return Invalid("'{}' is neither HOST nor HOST:PORT", Excerpt(text));
}

absl::StatusOr<bool> ParseIsJson(const std::string& text) {
  if (text == "text" || text == "json") return text == "json";
  return Invalid("'{}' is neither text nor json", Excerpt(text));
}

absl::StatusOr<bool> ParseIsOn(const std::string& text) {
  if (text == "on" || text == "off") return text == "on";
  return Invalid("'{}' is neither on nor off", Excerpt(text));
}

void DeclarePlugins(Flags& flags, bool& allowed) {
  flags.Option("--plugins", "on|off", allowed, ParseIsOn,
               "With off, a job that brings code of its own is refused; default on");
}

absl::StatusOr<std::vector<std::string>> ParseHostNames(const std::string& text) {
  const std::vector<std::string> names = absl::StrSplit(text, ',');
  for (const std::string& name : names) {
    if (name.empty() || name.find_first_of(":/ ") != std::string::npos) {
      return Invalid("'{}' is not a host's name, such as weir.example.com", Excerpt(name));
    }
  }
  return names;
}

void DeclareHttp(Flags& flags, HttpOptions& options, const std::string& purpose) {
  const auto set = [&options](const std::string& text) -> absl::Status {
    options.any_port = false;
    options.listen.clear();
    if (text == "off") return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(options.listen, ParseAddress(text));
    return absl::OkStatus();
  };
  flags.Add({.names = "--http",
             .value_name = "HOST:PORT",
             .help = fmt::format("For {}; port 0 picks a free one, and `off` none; default {}",
                                 purpose, options.listen.empty() ? "off" : options.listen),
             .set = set});
  flags.Option("--http-names", "NAME[,...]", options.host_names, ParseHostNames,
               "Further names by which HTTP clients may call this host, where there is no token");
}

std::string HostName() {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  return Printable(host.data());
}

bool IsWildcard(const std::string& address) {
  return address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
}

std::string DefaultTaskManagerId() { return fmt::format("{}-{}", HostName(), RandomHex(4)); }

int DefaultSlots() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(CPU_COUNT(&cores), 2) : 2;
}

absl::StatusOr<jobmanager::JobPlanner::Output> PlanForeignJob(
    const jobmanager::JobPlanner::Input& input) {
  const planner::PlanOptions options = {.parallelism = input.parallelism,
                                        .defines = input.defines,
                                        .name = input.name,
                                        .foreign = true};
  WEIR_ASSIGN_OR_RETURN(planner::Plan plan, planner::PlanJobText(input.text, input.file, options));
  return jobmanager::JobPlanner::Output{std::move(plan.graph), std::move(plan.notices)};
}

// Below Kubernetes's default termination grace period of 30 s.
constexpr int64_t kDrainMs = 20'000;

void WarnUnlessDrained(bool drained) {
  if (drained) return;
  log::Warning("Not every job has reached a last checkpoint, so some resume from an earlier one");
}

// Jobs cannot name these variables, but another variable could hold the same value.
void WithholdOwnCredentials(const Security& security) {
  WithholdFromJobs(security.token);
  WithholdFromJobs(security.key);
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
    if (const char* value = std::getenv(name)) WithholdFromJobs(value);
  }
  for (const char* name : {"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"}) {
    if (const char* path = std::getenv(name)) WithholdFileFromJobs(path);
  }
  const char* const home = std::getenv("HOME");
  WithholdFileFromJobs(fmt::format("{}/.aws/credentials", home != nullptr ? home : ""));
}

class Daemon : public Command {
 public:
  void Declare(Flags& flags) override {
    security_.Declare(flags);
    security_.DeclareListening(flags);
    flags.Option("--log-format", "text|json", json_log_, ParseIsJson,
                 "With json, each line of the log is an object; default text");
    flags.Switch("-v,--verbose", verbose_, "Log details too");
  }

  absl::Status Run() final {
    if (json_log_) log::UseJson();
    if (verbose_) log::SetLevel(log::Level::kDebug);
    WEIR_ASSIGN_OR_RETURN(const Security security, security_.ForDaemon());
    WithholdOwnCredentials(security);
    CatchStopSignals();
    return Serve(security);
  }

 private:
  // Returns after a stop signal.
  virtual absl::Status Serve(const Security& security) = 0;

  SecurityFlags security_;
  bool json_log_ = false;
  bool verbose_ = false;
};

class JobManagerCommand final : public Daemon {
 public:
  void Declare(Flags& flags) override {
    flags.set_environment(true);
    flags.Option(
        "--listen", "HOST:PORT", options_.listen, ParseAddress,
        "For TaskManagers and clients; port 0 picks a free one; default " + options_.listen);
    DeclareHttp(flags, options_.http, "the dashboard, the API and metrics");
    flags.Text("--storage", "URL", options_.storage_url,
               "The folder for jobs and checkpoints, which every TaskManager must see at the same "
               "path; default ./" +
                   options_.storage_url);
    flags.Option("--heartbeat-timeout", "DURATION", options_.policy.heartbeat_timeout_ms,
                 ParseHeartbeatTimeout,
                 "How long a TaskManager may be silent before it counts as lost; default " +
                     FormatDuration(options_.policy.heartbeat_timeout_ms));
    DeclarePlugins(flags, options_.policy.allows_plugins);
    DeclareElection(flags);
    Daemon::Declare(flags);
  }

 private:
  void DeclareElection(Flags& flags) {
    jobmanager::ElectionOptions& election = options_.election;
    etcd_.Declare(flags);
    flags.Option("--cluster", "NAME", election.cluster, ParseName,
                 "Tells apart the clusters that share an etcd; default: " + election.cluster);
    flags.Option("--lease", "DURATION", election.lease_ms, ParseLease,
                 "How long the leader may be silent before a standby takes over; default " +
                     FormatDuration(election.lease_ms));
    flags.Option("--advertise", "HOST[:PORT]", options_.advertise, ParseHostOrAddress,
                 "Where standbys send TaskManagers and clients while this one leads; default: as "
                 "--listen");
  }

  absl::Status Serve(const Security& security) override {
    options_.security = security;
    WEIR_ASSIGN_OR_RETURN(options_.election.etcd_urls, etcd_.Urls());
    if (options_.advertise.empty() && IsWildcard(options_.listen)) options_.advertise = HostName();
    options_.http.host_names.push_back(HostName());
    ReturnFreedMemoryAtOnce();
    WEIR_ASSIGN_OR_RETURN(const auto server, jobmanager::JobManagerServer::Start(options_));
    WaitForStopSignal();
    log::Info("The JobManager is stopping; the next one on this storage resumes its jobs");
    WarnUnlessDrained(server->Drain(kDrainMs));
    return absl::OkStatus();
  }

  EtcdFlags etcd_;
  jobmanager::JobManagerOptions options_ = {
      .listen = kDefaultJobManager,
      .storage_url = "weir-storage",
      .http = {.listen = "127.0.0.1:8081", .any_port = true},
      .planner = {PlanForeignJob, planner::ExplainPlan, planner::ExplainOperator}};
};

class TaskManagerCommand final : public Daemon {
 public:
  void Declare(Flags& flags) override {
    flags.set_environment(true);
    DeclareJobManagers(flags, jobmanagers_);
    flags.Option("--id", "NAME", options_.id, ParseName,
                 "Unique in the cluster; default: the host's name and a random suffix");
    flags.Option("--slots", "N", options_.slots, ParseCount,
                 "Each slot runs one parallel instance of a job; default: one a core, at least 2");
    DeclareResources(flags, options_.memory_bytes, options_.work_dir);
    flags.Option(
        "--listen", "HOST:PORT", options_.listen, ParseAddress,
        "For rows from other TaskManagers; port 0 picks a free one; default " + options_.listen);
    flags.Option("--advertise", "HOST", options_.advertise_host, ParseName,
                 "The name by which other TaskManagers reach this one; default: that of --listen");
    DeclarePlugins(flags, options_.runs_plugins);
    DeclareHttp(flags, http_, "metrics and health");
    Daemon::Declare(flags);
  }

 private:
  absl::Status Serve(const Security& security) override {
    options_.security = security;
    if (options_.advertise_host.empty() && IsWildcard(options_.listen)) {
      options_.advertise_host = HostName();
    }
    TuneAllocator(options_.memory_bytes);
    WEIR_ASSIGN_OR_RETURN(const auto taskmanager, taskmanager::TaskManager::Start(options_));
    WEIR_ASSIGN_OR_RETURN(const auto monitoring, ServeHttp(security, *taskmanager));
    const taskmanager::JobManagerClient session(jobmanagers_, security, *taskmanager);
    WaitForStopSignal();
    log::Info("TaskManager {} is stopping", options_.id);
    WarnUnlessDrained(taskmanager->Drain(kDrainMs));
    return absl::OkStatus();
  }

  // Null if no HTTP is wanted.
  absl::StatusOr<std::unique_ptr<HttpServer>> ServeHttp(
      const Security& security, const taskmanager::TaskManager& taskmanager) {
    if (http_.listen.empty()) return nullptr;
    const std::string host = options_.advertise_host.empty() ? HostName() : options_.advertise_host;
    http_.host_names.insert(http_.host_names.end(), {host, HostName()});
    WEIR_ASSIGN_OR_RETURN(
        auto server,
        HttpServer::Start(http_, security, taskmanager::TaskManagerRoutes(taskmanager)));
    log::Info("Metrics are at {}/metrics", server->Url(host));
    return server;
  }

  HttpOptions http_;
  std::vector<std::string> jobmanagers_ = {kDefaultJobManager};
  taskmanager::TaskManagerOptions options_ = {
      .id = DefaultTaskManagerId(), .slots = DefaultSlots(), .listen = "127.0.0.1:0"};
};

}  // namespace

std::unique_ptr<Command> MakeJobManagerCommand() { return std::make_unique<JobManagerCommand>(); }
std::unique_ptr<Command> MakeTaskManagerCommand() { return std::make_unique<TaskManagerCommand>(); }

}  // namespace weir::cli
