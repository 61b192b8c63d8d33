// `weir run` and `weir check`: the commands that need no cluster.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include "cli/allocator.h"
#include "cli/command.h"
#include "cli/local_cluster.h"
#include "cli/shared_flags.h"
#include "cli/signals.h"
#include "cli/status_text.h"
#include "cli/terminal.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/graph/topology.h"
#include "common/storage/posix_file.h"
#include "connectors/connector.h"
#include "jobmanager/base/summaries.h"
#include "jobmanager/compatibility/state_match.h"
#include "jobmanager/job/admission.h"
#include "planner/explain/describe.h"

namespace weir::cli {
namespace {

constexpr int64_t kRefreshMs = 100;

void KeepProgressPrivate(proto::JobGraph& graph) {
  for (proto::Node& node : *graph.mutable_nodes()) {
    if (!node.has_source()) continue;
    connectors::FactoryOf(node.source()).KeepProgressPrivate(*node.mutable_source());
  }
}

bool PrintsRowsOnTerminal(const proto::JobGraph& graph) {
  return IsTerminal(STDOUT_FILENO) && std::ranges::any_of(graph.nodes(), [](const auto& node) {
           return connectors::SinkTraitsOf(node).prints;
         });
}

// Returns the job's last status. A stop signal suspends it.
absl::StatusOr<proto::JobStatus> Follow(jobmanager::JobManager& jobmanager, const std::string& id,
                                        bool show_progress) {
  const ProgressLine progress(show_progress);
  const proto::JobRequest request = jobmanager::RequestFor(id, kRefreshMs);
  std::set<std::string> warned;
  while (true) {
    const bool stopping = StopWasSignalled();
    WEIR_ASSIGN_OR_RETURN(proto::JobStatus status,
                          stopping ? jobmanager.Suspend(request) : jobmanager.GetJob(request));
    if (jobmanager::HasEnded(status.state())) return status;
    for (const std::string& warning : status.warnings()) {
      // Ignore the numbers in a warning, so that it is not repeated whenever a count changes.
      std::string gist = warning;
      std::erase_if(gist, [](unsigned char byte) { return absl::ascii_isdigit(byte); });
      if (!warned.insert(gist).second) continue;
      progress.Show("");
      log::Warning("{}", warning);
    }
    progress.Show(stopping ? "Taking a last checkpoint; a second signal stops at once."
                           : ProgressText(status));
  }
}

class RunCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    job_.Declare(flags);
    job_.DeclareFrom(flags);
    flags.Text(
        "--storage", "URL", cluster_.storage,
        "A folder or URL for checkpoints, from which a second run resumes; default: a temporary "
        "one");
    DeclareResources(flags, cluster_.memory_bytes, cluster_.work_dir);
    flags.Switch("-v,--verbose", verbose_, "Log what the JobManager and the TaskManager do");
  }

  absl::Status Run() override {
    log::SetLevel(verbose_ ? log::Level::kInfo : log::Level::kWarning);
    WEIR_ASSIGN_OR_RETURN(proto::SubmitRequest request, job_.ReadRequest());
    if (request.graph().nodes().empty()) return absl::OkStatus();
    cluster_.slots = SlotsNeeded(request.graph());
    TuneAllocator(cluster_.memory_bytes);
    CatchStopSignals();
    if (!cluster_.storage.empty()) return RunToEnd(request, /*resumable=*/true);

    KeepProgressPrivate(*request.mutable_graph());
    WEIR_ASSIGN_OR_RETURN(cluster_.storage, MakeTemporaryFolder("weir-run"));
    const absl::Cleanup remove_storage = [this] {
      std::error_code ignored;
      std::filesystem::remove_all(cluster_.storage, ignored);
    };
    return RunToEnd(request, /*resumable=*/false);
  }

 private:
  absl::Status RunToEnd(const proto::SubmitRequest& request, bool resumable) const {
    const proto::JobGraph& graph = request.graph();
    const int64_t started_ms = SystemClock().SteadyMs();
    WEIR_ASSIGN_OR_RETURN(const auto cluster, LocalCluster::Start(cluster_));
    if (!request.from().empty()) {
      WEIR_ASSIGN_OR_RETURN(const auto match, cluster->jobmanager().PreviewState(request));
      Tell(StateMatchText(match));
    }
    WEIR_ASSIGN_OR_RETURN(proto::JobStatus status, cluster->jobmanager().Submit(request));
    if (status.state() == proto::FINISHED) {
      Tell(Printable(fmt::format("Job {} has already finished in {}, so nothing is repeated. To "
                                 "run it afresh, give another --storage.",
                                 graph.name(), cluster_.storage)) +
           "\n");
      return absl::OkStatus();
    }
    WEIR_ASSIGN_OR_RETURN(status, Follow(cluster->jobmanager(), status.id(),
                                         !verbose_ && !PrintsRowsOnTerminal(graph)));
    Tell(ClosingSummary(status, SystemClock().SteadyMs() - started_ms));
    if (status.state() == proto::SUSPENDED) {
      Tell(resumable ? "The same command resumes it.\n"
                     : "It had no --storage, so another run starts afresh.\n");
    }
    return OutcomeOf(status);
  }

  JobFileFlags job_;
  LocalCluster::Options cluster_;
  bool verbose_ = false;
};

class CheckCommand final : public Command {
 public:
  void Declare(Flags& flags) override {
    job_.Declare(flags);
    job_.DeclareFrom(flags);
    flags.Switch("--json", json_, "With --from: print what becomes of the state, as JSON");
  }

  absl::Status Run() override {
    WEIR_ASSIGN_OR_RETURN(const proto::SubmitRequest request, job_.ReadRequest());
    const proto::JobGraph& graph = request.graph();
    if (graph.nodes().empty()) return absl::OkStatus();
    if (request.from().empty()) {
      return json_ ? Invalid("--json needs --from") : Print(planner::ExplainPlan(graph));
    }
    WEIR_ASSIGN_OR_RETURN(const jobmanager::RestorePoint point,
                          jobmanager::OpenRestorePoint(request.from()));
    WEIR_ASSIGN_OR_RETURN(const proto::StateMatch match, jobmanager::MatchState(point, graph));
    WEIR_RETURN_IF_ERROR(jobmanager::VerifyState(point, graph));
    WEIR_RETURN_IF_ERROR(Print(json_ ? JsonValue(match).text() + "\n"
                                     : planner::ExplainPlan(graph) + "\n" + StateMatchText(match)));
    for (const absl::Status& refusal : {jobmanager::CheckConsent(match, request),
                                        jobmanager::CheckNothingRepeats(point, graph, nullptr)}) {
      if (!refusal.ok()) Tell(fmt::format("warning: {}\n", Printable(MessageOf(refusal))));
    }
    return absl::OkStatus();
  }

 private:
  JobFileFlags job_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }
std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace weir::cli
