// Flink's REST routes for monitoring, with Flink's field names. A chain is Flink's vertex. Figures
// that Weir does not have are left out, or marked as incomplete.

#include <algorithm>
#include <array>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <xxhash.h>

#include "common/base/text.h"
#include "common/graph/topology.h"
#include "common/net/exposition.h"
#include "common/time/clock.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/web/flink_checkpoints.h"
#include "jobmanager/web/site.h"

namespace weir::jobmanager {
namespace {

using Json = absl::StatusOr<JsonValue>;
using Members = JsonValue::Members;
using StateCounts = std::map<std::string, int>;

constexpr std::array kTaskStates = {"CREATED",     "SCHEDULED",   "DEPLOYING", "RUNNING",
                                    "FINISHED",    "CANCELING",   "CANCELED",  "FAILED",
                                    "RECONCILING", "INITIALIZING"};
constexpr std::array kJobStates = {"INITIALIZING", "CREATED",    "RUNNING",    "FAILING",
                                   "FAILED",       "CANCELLING", "CANCELED",   "FINISHED",
                                   "RESTARTING",   "SUSPENDED",  "RECONCILING"};

Members Joined(Members first, const Members& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Members CountsByState(StateCounts counts, bool lower_case = false) {
  Members members;
  for (const char* state : kTaskStates) {
    members.emplace_back(lower_case ? absl::AsciiStrToLower(state) : state, counts[state]);
  }
  return members;
}

Members Span(int64_t start_ms, const proto::JobStatus& job) {
  const int64_t end_ms = job.has_ended_at_ms() ? job.ended_at_ms() : SystemClock().NowMs();
  return {{"start-time", start_ms},
          {"end-time", job.has_ended_at_ms() ? end_ms : -1},
          {"duration", start_ms < 0 ? -1 : end_ms - start_ms}};
}

Members JobHeading(const proto::JobStatus& job) {
  return Joined(
      {{"jid", job.id()}, {"name", job.name()}, {"state", proto::JobState_Name(job.state())}},
      Span(job.submitted_at_ms(), job));
}

Json Overview(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::JobList jobs, jobmanager.ListJobs());
  WEIR_ASSIGN_OR_RETURN(const proto::TaskManagerList hosts, jobmanager.ListTaskManagers());
  int64_t slots = 0;
  int64_t free_slots = 0;
  for (const proto::TaskManagerStatus& host : hosts.taskmanagers()) {
    slots += host.slots();
    free_slots += host.free_slots();
  }
  const auto count = [&](proto::JobState state) {
    return std::ranges::count(jobs.jobs(), state, &proto::JobStatus::state);
  };
  return JsonValue::Object(
      {{"taskmanagers", hosts.taskmanagers_size()},
       {"slots-total", slots},
       {"slots-available", free_slots},
       {"jobs-running", count(proto::CREATED) + count(proto::RUNNING) + count(proto::RESTARTING)},
       {"jobs-finished", count(proto::FINISHED)},
       {"jobs-cancelled", count(proto::CANCELED)},
       {"jobs-failed", count(proto::FAILED)},
       {"flink-version", "weir-" + WeirVersion()},
       {"flink-commit", ""}});
}

Json Jobs(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::JobList list, jobmanager.ListJobs());
  const auto brief = [](const proto::JobStatus& job) {
    return JsonValue::Object({{"id", job.id()}, {"status", proto::JobState_Name(job.state())}});
  };
  return JsonValue::Object({{"jobs", JsonValue::Array(list.jobs(), brief)}});
}

JsonValue JobOverview(const proto::JobStatus& job) {
  StateCounts counts;
  for (const auto& task : job.tasks()) ++counts[proto::TaskStatus::State_Name(task.state())];
  int64_t changed_ms = std::max(job.submitted_at_ms(), job.ended_at_ms());
  for (const proto::Restart& restart : job.recent_restarts()) {
    changed_ms = std::max(changed_ms, restart.at_ms() + restart.recovery_ms());
  }
  const Members tasks = Joined({{"total", job.tasks_size()}}, CountsByState(counts, true));
  return JsonValue::Object(Joined(
      JobHeading(job), {{"last-modification", changed_ms}, {"tasks", JsonValue::Object(tasks)}}));
}

Json JobsOverview(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::JobList list, jobmanager.ListJobsInFull());
  return JsonValue::Object({{"jobs", JsonValue::Array(list.jobs(), JobOverview)}});
}

Json TaskManagers(JobManager& jobmanager, const HttpCall&) {
  WEIR_ASSIGN_OR_RETURN(const proto::TaskManagerList list, jobmanager.ListTaskManagers());
  const auto describe = [](const proto::TaskManagerStatus& host) {
    int port = 0;
    if (!absl::SimpleAtoi(host.address().substr(host.address().rfind(':') + 1), &port)) port = -1;
    return JsonValue::Object(
        {{"id", host.id()},
         {"path", host.address()},
         {"dataPort", port},
         {"jmxPort", -1},
         // Despite its name, Flink gives the time of day here.
         {"timeSinceLastHeartbeat", SystemClock().NowMs() - host.silent_ms()},
         {"slotsNumber", host.slots()},
         {"freeSlots", host.free_slots()},
         {"hardware",
          JsonValue::Object({{"cpuCores", host.machine_cores()},
                             {"physicalMemory", host.machine_memory_bytes()},
                             {"freeMemory", host.memory_bytes() - host.state_memory_bytes()},
                             {"managedMemory", host.memory_bytes()}})}});
  };
  return JsonValue::Object({{"taskmanagers", JsonValue::Array(list.taskmanagers(), describe)}});
}

// A job's chains as vertices.
class Vertices {
 public:
  explicit Vertices(const JobDetails& job)
      : job_(job), chains_(Chains(job.graph)), chain_of_(job.graph.nodes_size()) {
    for (const Chain& chain : chains_) {
      for (const int node : chain.nodes) chain_of_[node] = &chain;
    }
  }

  Members Describe() const {
    StateCounts states;
    std::vector<JsonValue> vertices;
    vertices.reserve(chains_.size());
    int first_task = 0;
    for (const Chain& chain : chains_) {
      vertices.push_back(Vertex(chain, first_task, states));
      first_task += chain.parallelism;
    }
    const JsonValue plan = JsonValue::Object(
        {{"jid", job_.status.id()},
         {"name", job_.status.name()},
         {"type", "STREAMING"},
         {"nodes",
          JsonValue::Array(chains_, [&](const Chain& chain) { return PlanNode(chain); })}});
    return {{"vertices", JsonValue::Array(vertices)},
            {"status-counts", JsonValue::Object(CountsByState(states))},
            {"plan", plan}};
  }

 private:
  const proto::Node& head(const Chain& chain) const { return job_.graph.nodes(chain.nodes[0]); }

  std::string IdOf(const Chain& chain) const {
    const std::string& name = head(chain).state_name();
    const XXH128_hash_t hash = XXH3_128bits(name.data(), name.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

  std::vector<const proto::OperatorStatus*> OperatorsOf(const Chain& chain) const {
    std::vector<const proto::OperatorStatus*> operators;
    const auto& all = job_.status.operators();
    for (const int node : chain.nodes) {
      const std::string& name = job_.graph.nodes(node).name();
      const auto found = std::ranges::find(all, name, &proto::OperatorStatus::name);
      if (found != all.end()) operators.push_back(&*found);
    }
    return operators;
  }

  std::string NameOf(const Chain& chain) const {
    std::vector<std::string> names;
    for (const proto::OperatorStatus* one : OperatorsOf(chain)) {
      const char* role = one->kind() == "source" ? "Source: " : "";
      names.push_back((one->kind() == "sink" ? "Sink: " : role) + one->name());
    }
    return names.empty() ? chain.name : absl::StrJoin(names, " -> ");
  }

  JsonValue Metrics(const Chain& chain) const {
    const std::vector<const proto::OperatorStatus*> operators = OperatorsOf(chain);
    return JsonValue::Object(
        {{"read-bytes", 0},
         {"read-bytes-complete", false},
         {"write-bytes", 0},
         {"write-bytes-complete", false},
         {"read-records", operators.empty() ? 0 : operators.front()->rows_in()},
         {"read-records-complete", true},
         {"write-records", operators.empty() ? 0 : operators.back()->rows_out()},
         {"write-records-complete", true}});
  }

  JsonValue Vertex(const Chain& chain, int first_task, StateCounts& states) const {
    StateCounts counts;
    auto least = proto::TaskStatus::State_MAX;
    for (int index = first_task; index < first_task + chain.parallelism; ++index) {
      const proto::TaskStatus::State state = job_.status.tasks(index).state();
      ++counts[proto::TaskStatus::State_Name(state)];
      least = std::min(least, state);
    }
    ++states[proto::TaskStatus::State_Name(least)];
    return JsonValue::Object(Joined({{"id", IdOf(chain)},
                                     {"name", NameOf(chain)},
                                     {"maxParallelism", job_.graph.key_groups()},
                                     {"parallelism", chain.parallelism},
                                     {"status", proto::TaskStatus::State_Name(least)},
                                     {"tasks", JsonValue::Object(CountsByState(counts))},
                                     {"metrics", Metrics(chain)}},
                                    Span(job_.running_since_ms.value_or(-1), job_.status)));
  }

  JsonValue PlanNode(const Chain& chain) const {
    Members members = {{"id", IdOf(chain)},
                       {"parallelism", chain.parallelism},
                       {"operator", ""},
                       {"operator_strategy", ""},
                       {"description", NameOf(chain)}};
    int number = 0;
    const auto describe = [&](const proto::Input& input) {
      const bool in_turn = input.partitioning() == proto::Input::ROUND_ROBIN;
      return JsonValue::Object(
          {{"num", number++},
           {"id", IdOf(*chain_of_[input.node()])},
           {"ship_strategy",
            in_turn ? "REBALANCE" : proto::Input::Partitioning_Name(input.partitioning())},
           {"exchange", "pipelined_bounded"}});
    };
    if (!head(chain).inputs().empty()) {
      members.emplace_back("inputs", JsonValue::Array(head(chain).inputs(), describe));
    }
    return JsonValue::Object(members);
  }

  const JobDetails& job_;
  const std::vector<Chain> chains_;
  std::vector<const Chain*> chain_of_;  // By node.
};

JsonValue JobJson(const JobDetails& job) {
  const proto::JobStatus& status = job.status;
  std::map<std::string, int64_t> entered = {{"INITIALIZING", status.submitted_at_ms()},
                                            {"CREATED", status.submitted_at_ms()},
                                            {"RUNNING", job.running_since_ms.value_or(0)}};
  for (const proto::Restart& one : status.recent_restarts()) entered["RESTARTING"] = one.at_ms();
  if (HasEnded(status.state()))
    entered[proto::JobState_Name(status.state())] = status.ended_at_ms();
  Members timestamps;
  for (const char* state : kJobStates) timestamps.emplace_back(state, entered[state]);

  const Members facts = {{"isStoppable", false},
                         {"job-type", "STREAMING"},
                         {"maxParallelism", job.graph.key_groups()},
                         {"now", SystemClock().NowMs()},
                         {"timestamps", JsonValue::Object(timestamps)}};
  return JsonValue::Object(Joined(Joined(JobHeading(status), facts), Vertices(job).Describe()));
}

JsonValue Exception(const proto::Restart& one) {
  const bool lost = one.has_lost_taskmanager();
  Members members = {{"exceptionName", lost ? "TaskManagerLost" : "Failure"},
                     {"stacktrace", one.cause()},
                     {"timestamp", one.at_ms()},
                     {"failureLabels", JsonValue::Object({})},
                     {"concurrentExceptions", JsonValue::Array()}};
  if (lost) members.emplace_back("taskManagerId", one.lost_taskmanager());
  return JsonValue::Object(members);
}

Json Exceptions(JobManager& jobmanager, const HttpCall& call) {
  size_t most = 20;
  if (const auto given = call.query.find("maxExceptions");
      given != call.query.end() && !absl::SimpleAtoi(given->second, &most)) {
    return Invalid("maxExceptions is a whole number, not '{}'", Excerpt(given->second));
  }
  WEIR_ASSIGN_OR_RETURN(const proto::JobStatus job, jobmanager.GetJob(RequestFor(call.argument)));
  std::vector<proto::Restart> failures;  // Newest first.
  if (job.has_failure()) {
    failures.emplace_back().set_cause(job.failure());
    failures.back().set_at_ms(job.ended_at_ms());
  }
  failures.insert(failures.end(), job.recent_restarts().rbegin(), job.recent_restarts().rend());
  const bool any = !failures.empty();
  const proto::Restart root = any ? failures.front() : proto::Restart();
  const bool truncated = failures.size() > most || job.restarts() > job.recent_restarts_size();
  failures.resize(std::min(failures.size(), most));
  return JsonValue::Object(
      {{"root-exception", JsonValue::If(any, root.cause())},
       {"timestamp", JsonValue::If(any, root.at_ms())},
       {"all-exceptions", JsonValue::Array()},
       {"truncated", false},
       {"exceptionHistory", JsonValue::Object({{"entries", JsonValue::Array(failures, Exception)},
                                               {"truncated", truncated}})}});
}

}  // namespace

void AddFlinkApi(Site& site) {
  for (const std::string root : {"", "/v1"}) {
    site.AddForLeader("GET", root + "/overview", Overview);
    site.AddForLeader("GET", root + "/taskmanagers", TaskManagers);
    site.AddForLeader("GET", root + "/jobs", Jobs);
    site.AddForLeader("GET", root + "/jobs/overview", JobsOverview);
    site.AddJobView(root + "/jobs/*", JobJson);
    site.AddJobView(root + "/jobs/*/checkpoints", FlinkCheckpointsJson);
    site.AddForLeader("GET", root + "/jobs/*/exceptions", Exceptions);
  }
}

}  // namespace weir::jobmanager
