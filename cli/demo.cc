// `weir demo`: a real cluster counts page views from Kafka, loses a TaskManager, and still gets
// the right answer.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <functional>
#include <iterator>
#include <thread>

#include "cli/client.h"
#include "cli/command.h"
#include "cli/demo_cluster.h"
#include "cli/demo_views.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/time/clock.h"
#include "connectors/kafka/demo_producer.h"
#include "planner/planner.h"

namespace weir::cli {
namespace {

constexpr int kViews = 60'000;
constexpr int kViewsPerSecond = 10'000;
constexpr int kPartitions = 4;
constexpr int64_t kStepTimeoutMs = 30'000;  // For each thing that the demo waits for.
constexpr const char* kVictim = "tm-1";

int64_t NowMs() { return SystemClock().SteadyMs(); }

// One run of the demo. Each step returns once what it describes has happened.
class Demo {
 public:
  explicit Demo(DemoCluster& stage) : cluster_(stage) {}

  ~Demo() {
    if (topic_.empty()) return;
    if (const absl::Status left = kafka_->DeleteTopicAndGroup(topic_); !left.ok()) TellError(left);
  }

  absl::Status Play(const std::string& brokers) {
    WEIR_RETURN_IF_ERROR(StartKafka(brokers));
    WEIR_RETURN_IF_ERROR(StartCluster());
    WEIR_RETURN_IF_ERROR(SubmitJob());
    WEIR_RETURN_IF_ERROR(FollowCheckpoints());
    WEIR_RETURN_IF_ERROR(KillAndRecover());
    WEIR_RETURN_IF_ERROR(FinishInput());
    return CheckOutput();
  }

  // Leaves the cluster up until a stop signal.
  absl::Status Stay() const {
    WEIR_RETURN_IF_ERROR(
        Print(fmt::format("\nThe cluster stays up until Ctrl-C. See {}\n", dashboard_)));
    WaitForStopSignal();
    return absl::OkStatus();
  }

 private:
  template <typename... Args>
  absl::Status Say(fmt::format_string<const Args&...> format, const Args&... args) const {
    return Print(fmt::format("{:6.2f} s  {}\n", static_cast<double>(NowMs() - began_ms_) / 1000,
                             Printable(fmt::format(format, args...))));
  }

  absl::Status StartKafka(const std::string& brokers) {
    WEIR_ASSIGN_OR_RETURN(kafka_, brokers.empty() ? connectors::kafka::Producer::WithMockBroker()
                                                  : connectors::kafka::Producer::Connect(brokers));
    const std::string topic = "weir-demo-" + RandomHex(6);
    WEIR_RETURN_IF_ERROR(kafka_->CreateTopic(topic, kPartitions));
    topic_ = topic;
    return Say("Kafka is at {}{}. Topic {} has {} partitions.", kafka_->brokers(),
               brokers.empty() ? " (librdkafka's mock broker)" : "", topic_, kPartitions);
  }

  absl::Status StartCluster() {
    WEIR_ASSIGN_OR_RETURN(const std::string address, FreeLoopbackAddress());
    std::string http = address;
    while (http == address) {
      WEIR_ASSIGN_OR_RETURN(http, FreeLoopbackAddress());
    }
    dashboard_ = "http://" + http;
    WEIR_ASSIGN_OR_RETURN(
        const pid_t jobmanager,
        cluster_.Start("the JobManager", {"jobmanager", "--listen", address, "--http", http,
                                          "--storage", cluster_.folder() + "/storage"}));
    WEIR_RETURN_IF_ERROR(Await("the JobManager to listen", [&] {
      if (auto client = Client::Connect({address}); client.ok()) client_ = *std::move(client);
      return client_ != nullptr;
    }));
    WEIR_RETURN_IF_ERROR(Say("Started a JobManager at {}, as process {}.", address, jobmanager));
    WEIR_RETURN_IF_ERROR(Say("Its dashboard is at {}", dashboard_));

    for (const char* name : {kVictim, "tm-2"}) {
      WEIR_ASSIGN_OR_RETURN(
          const pid_t pid,
          cluster_.Start(name, {"taskmanager", "--jobmanager", address, "--id", name, "--slots",
                                "2", "--work-dir", cluster_.folder()}));
      WEIR_RETURN_IF_ERROR(Say("Started TaskManager {} with 2 slots, as process {}.", name, pid));
    }
    return Await("the TaskManagers to register", [&] {
      const auto list = client_->ListTaskManagers();
      return list.ok() && list->taskmanagers_size() == 2;
    });
  }

  absl::Status SubmitJob() {
    WEIR_ASSIGN_OR_RETURN(
        const planner::Plan plan,
        planner::PlanJobText(std::string(DemoJobText()), cluster_.folder() + "/page-uv.yaml",
                             {.defines = {{"BROKERS", kafka_->brokers()}, {"TOPIC", topic_}}}));
    proto::SubmitRequest request;
    *request.mutable_graph() = plan.graph;
    WEIR_ASSIGN_OR_RETURN(job_, client_->Submit(request));
    WEIR_RETURN_IF_ERROR(Await("the job to run", [&] { return job_.state() == proto::RUNNING; }));
    WEIR_RETURN_IF_ERROR(
        Say("Job {} is running on both. Every minute of event time, it counts each page's "
            "distinct users of the last five.",
            job_.name()));
    feeding_since_ms_ = NowMs();
    return Say("Sending {} at {} a second.", Counted(kViews, "page view"),
               Grouped(kViewsPerSecond));
  }

  absl::Status FollowCheckpoints() {
    do {
      const int64_t completed = job_.checkpoints().completed();
      WEIR_RETURN_IF_ERROR(
          Await("a checkpoint", [&] { return job_.checkpoints().completed() > completed; }));
      const proto::RowCounts& counts = job_.checkpoints().counts();
      WEIR_RETURN_IF_ERROR(Say("Checkpoint {} is complete: {} read, {} committed.",
                               job_.checkpoints().latest(), Counted(counts.read(), "view"),
                               Counted(counts.written(), "result")));
    } while (job_.checkpoints().counts().read() < kViews / 4);

    // Wait until half-way to the next checkpoint, so that there is work to lose.
    const int64_t until_ms = NowMs() + 500;
    return Await("more views", [&] { return NowMs() >= until_ms; });
  }

  absl::Status KillAndRecover() {
    const int64_t killed_at_ms = SystemClock().NowMs();
    const int sent = sent_;
    WEIR_RETURN_IF_ERROR(Say("kill -9 {}: {} is gone, and half of the job's state with it.",
                             cluster_.Kill(kVictim), kVictim));

    WEIR_RETURN_IF_ERROR(Await("the loss to be noticed", [&] { return job_.restarts() > 0; }));
    WEIR_RETURN_IF_ERROR(Say("The JobManager noticed after {} ms: {}.",
                             job_.recent_restarts(0).at_ms() - killed_at_ms,
                             job_.recent_restarts(0).cause()));
    const int64_t checkpointed = job_.checkpoints().counts().read();

    WEIR_RETURN_IF_ERROR(Await("the job to run again", [&] {
      return job_.state() == proto::RUNNING && job_.recent_restarts(0).has_recovery_ms();
    }));
    WEIR_RETURN_IF_ERROR(Say("The job runs again on {}, {} ms after the kill.",
                             job_.tasks(0).taskmanager(), SystemClock().NowMs() - killed_at_ms));
    return Say("It restored checkpoint {}, and went back in Kafka by the {} sent since.",
               job_.checkpoints().restored(), Counted(sent - checkpointed, "view"));
  }

  absl::Status FinishInput() {
    WEIR_RETURN_IF_ERROR(Await("the views to be sent", [&] { return sent_ == kViews; }));
    for (int partition = 0; partition < kPartitions; ++partition) {
      WEIR_RETURN_IF_ERROR(kafka_->Send(topic_, partition, ClosingPageView().ToJson()));
    }
    WEIR_RETURN_IF_ERROR(kafka_->Flush());
    WEIR_RETURN_IF_ERROR(Say(
        "All are sent. A view from half an hour later, in each partition, closes the windows."));
    WEIR_RETURN_IF_ERROR(Await("the views to be read",
                               [&] { return job_.counts().read() >= kViews + kPartitions; }));
    WEIR_ASSIGN_OR_RETURN(const auto last, client_->TriggerCheckpoint(job_.id()));
    WEIR_RETURN_IF_ERROR(client_->Cancel(job_.id(), kStepTimeoutMs).status());
    return Say("Checkpoint {} has committed the last results.", last.id());
  }

  absl::Status CheckOutput() const {
    WEIR_ASSIGN_OR_RETURN(const auto written, ReadCommittedLines(cluster_.folder() + "/out"));
    const std::vector<std::string> expected = CountNaively(views_);
    std::vector<std::string> lost;
    std::vector<std::string> surplus;
    std::ranges::set_difference(expected, written, std::back_inserter(lost));
    std::ranges::set_difference(written, expected, std::back_inserter(surplus));
    if (!lost.empty() || !surplus.empty()) {
      return Damaged("the output is WRONG: {} missing, and {} repeated or wrong. The first is {}",
                     Counted(std::ssize(lost), "result"), surplus.size(),
                     Printable(lost.empty() ? surplus[0] : lost[0]));
    }
    return Print(fmt::format(
        "\n  {}\n  {}\n  ...\n\nAll {} equal a count made without the engine: none lost and none "
        "repeated.\n",
        written[4], written[5], Counted(std::ssize(written), "result")));
  }

  // Keeps views flowing and `job_` up to date, until `done`.
  absl::Status Await(std::string_view what, const std::function<bool()>& done) {
    const int64_t deadline_ms = NowMs() + kStepTimeoutMs;
    while (!done()) {
      if (StopWasSignalled()) return absl::CancelledError();
      if (NowMs() > deadline_ms) return Unavailable("waited in vain for {}. {}", what, job_.why());
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      WEIR_RETURN_IF_ERROR(cluster_.CheckAlive());
      WEIR_RETURN_IF_ERROR(SendDueViews());
      if (job_.id().empty()) continue;
      WEIR_ASSIGN_OR_RETURN(job_, client_->GetJob(job_.id(), 0));
      if (job_.has_failure()) return Unmet("the job failed: {}", job_.failure());
    }
    return absl::OkStatus();
  }

  absl::Status SendDueViews() {
    if (!feeding_since_ms_) return absl::OkStatus();
    const int64_t due = (NowMs() - *feeding_since_ms_) * kViewsPerSecond / 1000;
    for (; sent_ < std::min<int64_t>(due, kViews); ++sent_) {
      WEIR_RETURN_IF_ERROR(kafka_->Send(topic_, sent_ % kPartitions, views_[sent_].ToJson()));
    }
    return absl::OkStatus();
  }

  DemoCluster& cluster_;
  const int64_t began_ms_ = NowMs();
  const std::vector<PageView> views_ = MakePageViews(kViews);
  std::unique_ptr<connectors::kafka::Producer> kafka_;
  std::string topic_;  // Empty until it exists.
  std::string dashboard_;
  std::unique_ptr<Client> client_;
  proto::JobStatus job_;
  std::optional<int64_t> feeding_since_ms_;
  int sent_ = 0;
};

class DemoCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Text("--brokers", "HOST:PORT[,...]", brokers_,
               "A Kafka cluster to use instead of a mock broker; the demo makes a topic there, and "
               "deletes it at the end");
    flags.Switch("--stay", stay_, "Keep the cluster and its dashboard up afterwards, until Ctrl-C");
  }

  absl::Status Run() override {
    CatchStopSignals();
    // Clean up when the terminal closes, too.
    std::signal(SIGHUP, [](int) { std::raise(SIGTERM); });

    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<DemoCluster> stage, DemoCluster::Create());
    Demo demo(*stage);
    const absl::Status outcome = demo.Play(brokers_);
    if (outcome.ok()) return stay_ ? demo.Stay() : outcome;
    // Ctrl-C also stops the daemons, which may have been noticed first as a failure.
    if (StopWasSignalled()) return absl::CancelledError("the demo was interrupted");
    Tell(stage->Logs());
    return outcome;
  }

 private:
  std::string brokers_;
  bool stay_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDemoCommand() { return std::make_unique<DemoCommand>(); }

}  // namespace weir::cli
