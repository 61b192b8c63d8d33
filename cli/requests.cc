// The commands that ask something of a cluster's JobManager.

#include <unistd.h>

#include "cli/command.h"
#include "cli/shared_flags.h"
#include "cli/status_text.h"
#include "cli/terminal.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/graph/dialect.h"
#include "common/time/clock.h"
#include "common/time/duration.h"
#include "common/time/timestamp.h"
#include "jobmanager/base/summaries.h"

namespace weir::cli {
namespace {

// How long `submit --wait` waits for a JobManager that is restarting.
constexpr int64_t kOutageTimeoutMs = 30'000;
constexpr int64_t kEndTimeoutMs = 60'000;

absl::Status PrintJson(const JsonValue& json) { return Print(json.text() + "\n"); }

class Request : public Command {
 public:
  void Declare(Flags& flags) override {
    cluster_.Declare(flags);
    DeclareJson(flags, json_);
  }

  absl::Status Run() override {
    WEIR_ASSIGN_OR_RETURN(client_, cluster_.Connect());
    return Ask();
  }

 protected:
  virtual absl::Status Ask() = 0;

  // Polls the job, and looks for its JobManager anew if that goes away for a while.
  absl::StatusOr<proto::JobStatus> Poll(const std::string& id, int64_t wait_ms) {
    absl::StatusOr<proto::JobStatus> status = client_->GetJob(id, wait_ms);
    if (!absl::IsUnavailable(status.status())) return status;
    Tell(fmt::format("warning: {}; trying again\n", Printable(MessageOf(status.status()))));
    const int64_t deadline_ms = SystemClock().SteadyMs() + kOutageTimeoutMs;
    while (absl::IsUnavailable(status.status()) && SystemClock().SteadyMs() < deadline_ms) {
      absl::StatusOr<std::unique_ptr<Client>> client = cluster_.Connect();
      if (!client.ok()) {
        status = client.status();
        continue;
      }
      client_ = *std::move(client);
      status = client_->GetJob(id, wait_ms);
    }
    return status;
  }

  absl::Status ShowStateMatch(proto::SubmitRequest request) {
    request.clear_libraries();
    WEIR_ASSIGN_OR_RETURN(const proto::StateMatch match, client_->PreviewState(request));
    Tell(StateMatchText(match));
    return absl::OkStatus();
  }

  // Prints the status, or else `news`, of a job that has been changed.
  absl::Status Report(const proto::JobStatus& status, std::string_view news) const {
    if (json_) return PrintJson(status);
    return Print(fmt::format("Job {} ({}) {}.\n", Printable(status.name()), status.id(), news));
  }

  Client& client() { return *client_; }
  bool json() const { return json_; }

 private:
  ClusterFlags cluster_;
  bool json_ = false;
  std::unique_ptr<Client> client_;
};

// A command whose first argument is a job.
class JobCommand : public Request {
 public:
  void Declare(Flags& flags) final {
    flags.Positional("JOB", job_, "A job's name, its id, or a unique prefix of the id");
    DeclareOwn(flags);
    Request::Declare(flags);
  }

 protected:
  virtual void DeclareOwn(Flags& /*flags*/) {}

  std::string job_;
};

class SubmitCommand final : public Request {
 public:
  void Declare(Flags& flags) override {
    job_.Declare(flags);
    job_.DeclareFrom(flags);
    flags.Switch("--fresh", fresh_, "Start from nothing, though a job of this name has failed");
    flags.Switch("--wait", wait_, "Follow the job to its end, and fail if it does");
    Request::Declare(flags);
  }

  // Plans the job before connecting, so that its errors are reported even if the cluster is down.
  absl::Status Run() override {
    WEIR_ASSIGN_OR_RETURN(request_, job_.ReadRequest());
    request_.set_fresh(fresh_);
    return request_.graph().nodes().empty() ? absl::OkStatus() : Request::Run();
  }

 private:
  absl::Status Ask() override {
    const int64_t started_ms = SystemClock().SteadyMs();
    if (!request_.from().empty()) WEIR_RETURN_IF_ERROR(ShowStateMatch(request_));
    WEIR_ASSIGN_OR_RETURN(proto::JobStatus status, client().Submit(request_));
    if (!json()) WEIR_RETURN_IF_ERROR(Print(status.id() + "\n"));
    if (const auto& slots = status.slots(); slots.free() < slots.needed()) {
      Tell(fmt::format("note: the job {}; it runs on fewer if {} allows, or waits\n",
                       jobmanager::DescribeShortage(slots.needed(), slots.free()),
                       MinParallelismSetting(request_.graph())));
    } else if (!wait_) {
      AwaitStart(status);
    }
    if (wait_) {
      WEIR_ASSIGN_OR_RETURN(status, AwaitEnd(status.id()));
      Tell(ClosingSummary(status, SystemClock().SteadyMs() - started_ms));
    }
    if (json()) WEIR_RETURN_IF_ERROR(PrintJson(status));
    return OutcomeOf(status);
  }

  // Waits briefly, since only a TaskManager can report that it cannot see the storage or a file.
  void AwaitStart(proto::JobStatus& submitted) {
    constexpr int64_t kStartTimeoutMs = 2'000;
    const int64_t deadline_ms = SystemClock().SteadyMs() + kStartTimeoutMs;
    while (SystemClock().SteadyMs() < deadline_ms) {
      const absl::StatusOr<proto::JobStatus> now = client().GetJob(submitted.id(), 5);
      if (!now.ok() || now->slots().waiting()) return;
      if (now->state() == proto::CREATED) continue;
      if (now->failed_to_start()) submitted = *now;
      return;
    }
  }

  absl::StatusOr<proto::JobStatus> AwaitEnd(const std::string& id) {
    const ProgressLine progress(/*wanted=*/true);
    while (true) {
      WEIR_ASSIGN_OR_RETURN(proto::JobStatus status, Poll(id, 250));
      if (jobmanager::HasEnded(status.state())) return status;
      progress.Show(ProgressText(status));
    }
  }

  JobFileFlags job_;
  proto::SubmitRequest request_;
  bool fresh_ = false;
  bool wait_ = false;
};

class ListCommand final : public Request {
  absl::Status Ask() override {
    WEIR_ASSIGN_OR_RETURN(const proto::JobList list, client().ListJobs());
    if (json()) return PrintJson(JsonValue::Array(list.jobs()));
    TextTable table({"ID", "NAME", "STATE", "PARALLELISM", "RESTARTS", "CHECKPOINTS", "SUBMITTED"});
    for (const proto::JobStatus& job : list.jobs()) {
      table.Add({job.id(), job.name(), StateText(job), ParallelismText(job),
                 std::to_string(job.restarts()), std::to_string(job.checkpoints().completed()),
                 FormatTimestamp(job.submitted_at_ms())});
    }
    return Print(table.ToString());
  }
};

class TaskManagersCommand final : public Request {
  absl::Status Ask() override {
    WEIR_ASSIGN_OR_RETURN(const proto::TaskManagerList list, client().ListTaskManagers());
    if (json()) return PrintJson(JsonValue::Array(list.taskmanagers()));
    TextTable table({"ID", "ADDRESS", "PID", "SLOTS", "FREE", "MEMORY", "STATE", "LAST HEARD"});
    for (const proto::TaskManagerStatus& one : list.taskmanagers()) {
      table.Add({one.id(), one.address(), std::to_string(one.pid()), std::to_string(one.slots()),
                 std::to_string(one.free_slots()), FormatBytes(one.memory_bytes()),
                 FormatBytes(one.state_memory_bytes()), FormatDuration(one.silent_ms()) + " ago"});
    }
    return Print(table.ToString());
  }
};

class StatusCommand final : public JobCommand {
  void DeclareOwn(Flags& flags) override {
    flags.Switch("--watch", watch_, "Show it anew every second, until the job ends");
  }

  absl::Status Ask() override {
    WEIR_ASSIGN_OR_RETURN(proto::JobStatus status, client().GetJob(job_, 0));
    while (true) {
      WEIR_RETURN_IF_ERROR(Print(Render(status)));
      if (!watch_ || jobmanager::HasEnded(status.state())) return absl::OkStatus();
      WEIR_ASSIGN_OR_RETURN(status, Poll(status.id(), 1'000));
    }
  }

  std::string Render(const proto::JobStatus& status) const {
    if (json()) return JsonValue(status).text() + "\n";
    if (!watch_) return StatusPage(status);
    return IsTerminal(STDOUT_FILENO) ? "\x1b[H\x1b[J" + StatusPage(status)
                                     : StatusPage(status) + "\n";
  }

  bool watch_ = false;
};

class CheckpointsCommand final : public JobCommand {
  void DeclareOwn(Flags& flags) override {
    flags.Switch("--trigger", trigger_, "Take one now, and wait until its output is committed");
  }

  absl::Status Ask() override {
    proto::CheckpointList list;
    if (trigger_) {
      WEIR_ASSIGN_OR_RETURN(*list.add_checkpoints(), client().TriggerCheckpoint(job_));
      if (json()) return PrintJson(list.checkpoints(0));
    } else {
      WEIR_ASSIGN_OR_RETURN(list, client().ListCheckpoints(job_));
      if (json()) return PrintJson(JsonValue::Array(list.checkpoints()));
    }
    TextTable table({"ID", "STATUS", "TRIGGERED", "TOOK", "STATE", "UPLOADED", "PATH OR FAILURE"});
    for (const proto::CheckpointSummary& one : list.checkpoints()) {
      table.Add({std::to_string(one.id()), proto::CheckpointSummary::Status_Name(one.status()),
                 FormatTimestamp(one.triggered_at_ms()), FormatDuration(one.duration_ms()),
                 FormatBytes(one.state_bytes()), FormatBytes(one.uploaded_bytes()),
                 one.has_path() ? one.path() : one.failure()});
    }
    return Print(table.ToString());
  }

  bool trigger_ = false;
};

class CancelCommand final : public JobCommand {
  absl::Status Ask() override {
    WEIR_ASSIGN_OR_RETURN(const proto::JobStatus status, client().Cancel(job_, kEndTimeoutMs));
    if (!jobmanager::HasEnded(status.state())) {
      return Unavailable("job {} has yet to end. {}", status.name(), status.why());
    }
    if (status.state() != proto::CANCELED) {
      return Unmet("job {} has already ended: it is {}", status.name(), StateText(status));
    }
    return Report(status, "is CANCELED");
  }
};

class SavepointCommand final : public JobCommand {
 public:
  explicit SavepointCommand(bool stop) : stop_(stop) {}

 private:
  void DeclareOwn(Flags& flags) override {
    flags.Option("--to", "URL", to_, ParseLocation,
                 "The folder in which to make the savepoint's; default: STORAGE/savepoints");
  }

  absl::Status Ask() override {
    proto::SavepointRequest request;
    request.set_job(Printable(job_));
    request.set_to(to_);
    request.set_stop(stop_);
    WEIR_ASSIGN_OR_RETURN(const proto::Savepoint savepoint, client().TakeSavepoint(request));
    WEIR_RETURN_IF_ERROR(Print((json() ? JsonValue(savepoint).text() : savepoint.path()) + "\n"));
    if (!stop_) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const proto::JobStatus status, Poll(savepoint.job_id(), kEndTimeoutMs));
    if (status.state() == proto::FINISHED) return absl::OkStatus();
    return Unavailable("job {} has not stopped: it is {}. {}", status.name(), StateText(status),
                       status.why());
  }

  const bool stop_;
  std::string to_;
};

class UpdateCommand final : public JobCommand {
  void DeclareOwn(Flags& flags) override { file_.Declare(flags); }

  absl::Status Ask() override {
    WEIR_ASSIGN_OR_RETURN(proto::JobStatus status, client().GetJob(job_, 0));
    WEIR_ASSIGN_OR_RETURN(proto::SubmitRequest request, file_.ReadRequest(status.name()));
    request.set_job(status.id());
    WEIR_RETURN_IF_ERROR(ShowStateMatch(request));
    WEIR_ASSIGN_OR_RETURN(status, client().Update(request));
    return Report(status, "is updated, and runs at parallelism " + ParallelismText(status));
  }

  JobFileFlags file_;
};

class RescaleCommand final : public JobCommand {
  void DeclareOwn(Flags& flags) override {
    flags.Option("N", "", parallelism_, ParseCount, "The job's new parallelism").kind =
        Flags::Flag::Kind::kPositional;
  }

  absl::Status Ask() override {
    proto::RescaleRequest request;
    request.set_job(Printable(job_));
    request.set_parallelism(parallelism_);
    WEIR_ASSIGN_OR_RETURN(const proto::JobStatus status, client().Rescale(request));
    return Report(status, "runs at parallelism " + ParallelismText(status));
  }

  int parallelism_ = 1;
};

}  // namespace

std::unique_ptr<Command> MakeSubmitCommand() { return std::make_unique<SubmitCommand>(); }
std::unique_ptr<Command> MakeListCommand() { return std::make_unique<ListCommand>(); }
std::unique_ptr<Command> MakeTaskManagersCommand() {
  return std::make_unique<TaskManagersCommand>();
}
std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<StatusCommand>(); }
std::unique_ptr<Command> MakeCheckpointsCommand() { return std::make_unique<CheckpointsCommand>(); }
std::unique_ptr<Command> MakeCancelCommand() { return std::make_unique<CancelCommand>(); }
std::unique_ptr<Command> MakeSavepointCommand() {
  return std::make_unique<SavepointCommand>(/*stop=*/false);
}
std::unique_ptr<Command> MakeStopCommand() {
  return std::make_unique<SavepointCommand>(/*stop=*/true);
}
std::unique_ptr<Command> MakeUpdateCommand() { return std::make_unique<UpdateCommand>(); }
std::unique_ptr<Command> MakeRescaleCommand() { return std::make_unique<RescaleCommand>(); }

}  // namespace weir::cli
