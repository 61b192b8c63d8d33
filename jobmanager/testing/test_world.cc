#include "jobmanager/testing/test_world.h"

#include <algorithm>
#include <utility>

#include <google/protobuf/text_format.h>
#include <xxhash.h>

#include "common/base/check.h"
#include "common/graph/topology.h"
#include "jobmanager/dispatcher/jobmanager.h"

namespace weir::jobmanager {
namespace {

class FailingWriter final : public FileWriter {
 public:
  FailingWriter(std::unique_ptr<FileWriter> real, bool land)
      : real_(std::move(real)), land_(land) {}

  absl::Status Append(std::string_view bytes) override { return real_->Append(bytes); }
  absl::Status Publish() override {
    if (land_) real_->Publish().IgnoreError();
    return Unavailable("the disk is away");
  }

 private:
  std::unique_ptr<FileWriter> real_;
  bool land_;
};

std::string Spell(const proto::ToTaskManager& message) {
  if (message.has_deploy()) return fmt::format("deploy {}", message.execution().attempt());
  if (message.has_trigger()) {
    return fmt::format("trigger {} on {}{}", message.trigger().checkpoint(),
                       message.trigger().base(), message.trigger().halt() ? " and halt" : "");
  }
  if (message.has_complete()) return fmt::format("complete {}", message.complete().checkpoint());
  if (message.has_abort()) return fmt::format("abort {}", message.abort().checkpoint());
  if (message.has_refused()) return "refused: " + message.refused().reason();
  if (message.has_stop()) return "stop";
  const proto::ToTaskManager::Pace& pace = message.pace();
  if (!pace.has_slowest_other()) return fmt::format("pace {}: none", pace.task().subtask());
  return fmt::format(
      "pace {}: {}", pace.task().subtask(),
      pace.slowest_other() == kMinTime ? "min" : std::to_string(pace.slowest_other()));
}

}  // namespace

void ParseText(const std::string& text, google::protobuf::Message& message) {
  WEIR_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
}

proto::JobGraph PageUvGraph(int parallelism) {
  auto graph = FromText<proto::JobGraph>(R"(
      name: "page-uv" key_groups: 128 batch_rows: 100
      checkpoint { interval_ms: 10000 timeout_ms: 60000 keep: 2 }
      nodes { name: "views" state_signature: "kafka" source { [weir.proto.KafkaSource.kafka] {} format {} }
              schema { fields { name: "page" type { kind: STRING } } } }
      nodes { name: "uv" inputs { partitioning: HASH key_columns: 0 }
              schema { fields { name: "page" type { kind: STRING } }
                       fields { name: "window_start" type { kind: TIMESTAMP } }
                       fields { name: "window_end" type { kind: TIMESTAMP } } }
              window { size_ms: 300000 slide_ms: 60000 triggers {} } }
      nodes { name: "out" inputs { node: 1 } sink { [weir.proto.FileSink.file] {} } })");
  graph.set_parallelism(parallelism);
  graph.set_min_parallelism(parallelism);
  for (proto::Node& node : *graph.mutable_nodes()) {
    node.set_state_name(node.name());
    node.set_parallelism(parallelism);
    node.set_scaling(proto::Node::OF_JOB);
  }
  return graph;
}

absl::StatusOr<std::unique_ptr<FileWriter>> FaultyStorage::Create(std::string_view path) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<FileWriter> writer, real_->Create(path));
  if (!fault_ || path.find(fault_->part) == std::string_view::npos) return writer;
  return std::make_unique<FailingWriter>(std::move(writer), fault_->land);
}

TestWorld::TestWorld(const Policy& policy)
    : storage_(std::make_shared<FaultyStorage>(folder_.path())),
      environment_{clock_, *this, storage_, {}, policy} {
  environment_.connectors = {
      .plan_splits = [this](const proto::Source&,
                            int) -> absl::StatusOr<std::vector<proto::Split>> {
        WEIR_RETURN_IF_ERROR(planning);
        return std::vector{FromText<proto::Split>(fmt::format(
            "name: 'views partition 0' [weir.proto.KafkaSplit.kafka] {{ next_offset: {} }}",
            latest_offset))};
      },
      .check_sink = [](const proto::Sink&) { return absl::OkStatus(); },
      .settle_sink =
          [this](const connectors::SinkContext& context) {
            settled.push_back(context);
            return absl::OkStatus();
          }};
  RestartJobManager();
}

void TestWorld::RestartJobManager() {
  taskmanagers_.clear();
  dispatcher_.emplace(environment_, environment_.policy.resume_on_submit ? std::vector<StoredJob>()
                                                                         : *LoadJobs(storage_));
  RunUntilQuiet();
}

void TestWorld::Run(const std::string& lane, std::function<void()> work,
                    std::function<void()> then) {
  auto& queue = stalled_copies_ && lane.starts_with("savepoints") ? *stalled_copies_ : background_;
  queue.push_back(std::move(work));
  queue.push_back(std::move(then));
}

void TestWorld::StallCopies(bool stalled) {
  if (stalled_copies_) background_ = *std::exchange(stalled_copies_, std::nullopt);
  if (stalled) stalled_copies_.emplace();
  RunUntilQuiet();
}

void TestWorld::RunUntilQuiet() {
  for (due_ms_ = dispatcher_->Advance(); !background_.empty(); due_ms_ = dispatcher_->Advance()) {
    background_.front()();
    background_.pop_front();
  }
}

TestWorld::TaskManager& TestWorld::Join(const std::string& id, int slots, uint64_t incarnation) {
  const auto joiner = std::make_shared<TaskManager>();
  joiner->session = SessionId(++sessions_);
  const auto receive = [joiner](const proto::ToTaskManager& message) {
    if (!message.has_registered()) joiner->heard.push_back(Spell(message));
    if (!message.has_deploy()) return;
    joiner->execution = message.execution();
    joiner->deploy = message.deploy();
  };
  dispatcher_->OnConnected(joiner->session, {receive, [joiner] { joiner->closed = true; }});
  dispatcher_->OnMessage(
      joiner->session,
      FromText<proto::ToJobManager>(fmt::format(
          "registration {{ id: '{}' slots: {} incarnation: {} }}", id, slots, incarnation)));
  taskmanagers_[joiner->closed ? "refused" : id] = joiner;
  RunUntilQuiet();
  return *joiner;
}

void TestWorld::Kill(const std::string& id) {
  dispatcher_->OnDisconnected((*this)[id].session);
  RunUntilQuiet();
}

std::vector<std::string> TestWorld::Heard(const std::string& id) {
  return std::exchange((*this)[id].heard, {});
}

void TestWorld::Say(const std::string& id, const std::string& text) {
  auto message = FromText<proto::ToJobManager>(text);
  if (!message.has_execution()) *message.mutable_execution() = (*this)[id].execution;
  dispatcher_->OnMessage((*this)[id].session, message);
  RunUntilQuiet();
}

void TestWorld::ForEachTask(const std::function<void(const std::string&, int, int)>& visit) {
  const auto newest = std::ranges::max_element(
      taskmanagers_, {}, [](const auto& entry) { return entry.second->execution.attempt(); });
  const proto::ToTaskManager::Deploy deploy = newest->second->deploy;
  const std::vector<Chain> chains = Chains(deploy.graph());
  for (int chain = 0; chain < std::ssize(chains); ++chain) {
    for (int subtask = 0; subtask < chains[chain].parallelism; ++subtask) {
      visit(deploy.slots(subtask).taskmanager(), chain, subtask);
    }
  }
}

void TestWorld::AllTasksSay(const std::string& text) {
  ForEachTask([&](const std::string& id, int chain, int subtask) {
    Say(id, fmt::format("task {{ chain: {} subtask: {} }} {}", chain, subtask, text));
  });
}

void TestWorld::Acknowledge(int64_t checkpoint, int64_t offset, const std::string& state_file) {
  std::string files;
  if (!state_file.empty()) {
    storage_->WriteFile(JobPath("state/" + state_file), "rows").IgnoreError();
    files = fmt::format("files {{ path: 'state/{}' size_bytes: 4 checksum: {} }}", state_file,
                        XXH3_64bits("rows", 4));
  }
  const std::vector<std::string> states = {
      fmt::format("states {{ state_name: 'views' source {{ splits {{ split {{ "
                  "[weir.proto.KafkaSplit.kafka] {{ "
                  "next_offset: {} }} }} }} }} }}",
                  offset),
      fmt::format("states {{ state_name: 'uv' keyed {{ {} }} }} "
                  "states {{ state_name: 'out' sink {{ [weir.proto.PendingFile.files] {{ "
                  "final_path: 'part-{}' }} }} }}",
                  files, checkpoint)};
  ForEachTask([&](const std::string& id, int chain, int subtask) {
    Say(id, fmt::format("task {{ chain: {} subtask: {} }} acknowledge {{ checkpoint: {} {} }}",
                        chain, subtask, checkpoint, states[chain]));
  });
}

void TestWorld::Pass(int64_t span_ms) {
  for (const int64_t end_ms = clock_.SteadyMs() + span_ms; clock_.SteadyMs() < end_ms;) {
    clock_.Advance(std::min(due_ms_, end_ms) - clock_.SteadyMs());
    RunUntilQuiet();
    for (const auto& [id, taskmanager] : taskmanagers_) {
      if (!taskmanager->frozen) Say(id, "heartbeat {}");
    }
  }
}

void TestWorld::Pause(int64_t span_ms) {
  clock_.Advance(span_ms);
  RunUntilQuiet();
}

template <typename T, typename Request>
TestWorld::Answer<T> TestWorld::Ask(void (Dispatcher::*method)(const Request&, Reply<T>),
                                    const Request& request) {
  auto answer = std::make_shared<std::optional<absl::StatusOr<T>>>();
  (*dispatcher_.*method)(request, [answer](absl::StatusOr<T> given) {
    WEIR_CHECK(!answer->has_value());
    *answer = std::move(given);
  });
  RunUntilQuiet();
  return answer;
}

absl::StatusOr<proto::JobStatus> TestWorld::Submit(const proto::JobGraph& graph,
                                                   const std::string& from) {
  proto::SubmitRequest request;
  *request.mutable_graph() = graph;
  request.set_from(from);
  return Ask(&Dispatcher::Submit, request)->value();
}

TestWorld::Answer<proto::Savepoint> TestWorld::Savepoint(bool stop, const std::string& to) {
  proto::SavepointRequest request;
  request.set_job("page-uv");
  request.set_to(to);
  request.set_stop(stop);
  return Ask(&Dispatcher::TakeSavepoint, request);
}

TestWorld::Answer<proto::JobStatus> TestWorld::Update(const proto::JobGraph& graph,
                                                      bool allow_dropped_state) {
  proto::SubmitRequest request;
  request.set_job("page-uv");
  *request.mutable_graph() = graph;
  request.set_allow_dropped_state(allow_dropped_state);
  return Ask(&Dispatcher::Update, request);
}

TestWorld::Answer<proto::JobStatus> TestWorld::Rescale(int parallelism) {
  proto::RescaleRequest request;
  request.set_job("page-uv");
  request.set_parallelism(parallelism);
  return Ask(&Dispatcher::Rescale, request);
}

absl::StatusOr<proto::JobStatus> TestWorld::Get(const std::string& job) {
  return Ask(&Dispatcher::GetJob, RequestFor(job))->value();
}

JobDetails TestWorld::Details() { return *dispatcher_->GetDetails(RequestFor("page-uv")); }

TestWorld::Answer<proto::JobStatus> TestWorld::Cancel(const std::string& job) {
  return Ask(&Dispatcher::Cancel, RequestFor(job, kMaxTime));
}

TestWorld::Answer<proto::JobStatus> TestWorld::Suspend() {
  return Ask(&Dispatcher::Suspend, RequestFor("page-uv", kMaxTime));
}

TestWorld::Answer<proto::CheckpointSummary> TestWorld::Trigger() {
  return Ask(&Dispatcher::TriggerCheckpoint, RequestFor("page-uv"));
}

std::string TestWorld::JobPath(const std::string& path) {
  return fmt::format("{}/{}/{}", kJobsFolder, Status().id(), path);
}

}  // namespace weir::jobmanager
