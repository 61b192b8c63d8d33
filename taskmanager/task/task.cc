#include "taskmanager/task/task.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/base/check.h"
#include "common/base/text.h"
#include "common/storage/job_layout.h"
#include "operators/factory.h"
#include "operators/plugin/job_plugins.h"
#include "operators/source/source_operator.h"

namespace weir::taskmanager {
namespace {

constexpr int64_t kReportEveryUs = 100'000;

// A checkpoint written to a folder that only this TaskManager sees could never be restored.
absl::Status CheckStorage(const operators::JobContext& job) {
  Storage& job_folder = *job.job_folder;
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> records, job_folder.List(kLogFolder));
  if (records.empty()) {
    return Unmet(
        "the job's folder {} is not there for this TaskManager (user id {}); --storage must be one "
        "place that the JobManager and every TaskManager see under the same name",
        job_folder.UrlOf(""), geteuid());
  }
  // Only the first attempt fails for lack of permission. Later ones keep running, and their
  // checkpoints fail until the permissions are fixed.
  if (job.attempt != Attempt(1)) return absl::OkStatus();
  const absl::Status probe = job_folder.Create(NewStateFilePath({job.attempt, {}})).status();
  return absl::IsPermissionDenied(probe) ? probe : absl::OkStatus();
}

}  // namespace

Task::Task(const operators::JobContext& job, Chain chain, proto::TaskId id, Send send)
    : job_(job),
      clock_(*job.clock),
      chain_(std::move(chain)),
      keyed_(std::ranges::any_of(chain_.nodes,
                                 [&](int node) { return IsKeyed(job.graph.nodes(node)); })),
      id_(std::move(id)),
      send_(std::move(send)),
      stopwatch_(clock_),
      started_us_(clock_.SteadyUs()) {
  *report_.mutable_task() = id_;
}

Task::~Task() { Join(); }

void Task::AddInput(InputGate::GrantCredit grant, const Origin& origin) {
  grants_.push_back(std::move(grant));
  origins_.push_back(&origin);
}

OutputChannel& Task::AddOutput(const Channel& channel, OutputChannel::Transmit transmit) {
  outputs_.push_back(std::make_unique<OutputChannel>(std::move(transmit), [this] { Wake(); }));
  std::vector<OutputChannel*>& receivers = outputs_by_target_[{channel.node, channel.input}];
  receivers.resize(job_.graph.nodes(channel.node).parallelism());
  return *(receivers[channel.to_subtask] = outputs_.back().get());
}

void Task::CreateInputGate() {
  if (grants_.empty()) return;
  gate_ = std::make_unique<InputGate>(std::move(grants_), std::exchange(origins_, {}),
                                      job_.memory->input_bytes(), clock_, [this] { Wake(); });
}

void Task::Start() {
  thread_ = std::thread([this] { Run(); });
}

void Task::Join() {
  if (thread_.joinable()) thread_.join();
}

void Task::TriggerCheckpoint(operators::Barrier barrier) {
  if (gate_) return;
  mailbox_.Post([this, barrier] {
    // Ignore a repeated trigger: a second snapshot would not match the barrier already sent.
    return barrier.id > last_barrier_ ? On(barrier) : absl::OkStatus();
  });
}

void Task::OnCheckpointComplete(CheckpointId id) {
  mailbox_.Post([this, id] {
    // Notifications can arrive out of order. A sink must never go back to an earlier checkpoint.
    if (id <= completed_) return absl::OkStatus();
    completed_ = id;
    committing_.push_back(id);
    return operators_->OnCheckpointComplete(id);
  });
}

void Task::ReportCommits() {
  while (!committing_.empty() && operators_->HasCommitted(committing_.front())) {
    proto::ToJobManager message;
    message.mutable_committed()->set_checkpoint(committing_.front().value());
    SendWithReport(std::move(message));
    committing_.pop_front();
  }
}

void Task::AbortCheckpoint(CheckpointId id) {
  mailbox_.Post([this, id] {
    aborted_ = std::max(aborted_, id);
    if (gate_) gate_->AbortCheckpoint(id);
    checkpoints_->Abort(id);
    return absl::OkStatus();
  });
}

void Task::AlignWatermark(std::optional<int64_t> slowest_other) {
  mailbox_.Post([this, slowest_other] {
    if (source_ != nullptr) source_->OnSlowestOther(slowest_other);
    return absl::OkStatus();
  });
}

void Task::Fail(absl::Status status) {
  mailbox_.Post([status = std::move(status)] { return status; });
}

void Task::Run() {
  NameThisThread(fmt::format("{:.11}-{}", chain_.name, id_.subtask()));
  operators_ = std::make_unique<OperatorChain>(job_, chain_, id_.subtask(), outputs_by_target_,
                                               static_cast<Host&>(*this), stopwatch_);
  checkpoints_ = std::make_unique<CheckpointWriter>(
      [this](proto::ToJobManager message) { SendToJobManager(std::move(message)); },
      [this](absl::Status status) { Fail(std::move(status)); });

  const absl::Status status = Loop();
  if (job_.stopping) {
    RefreshReport();
  } else {
    proto::ToJobManager message;
    message.mutable_failed()->set_message(Printable(MessageOf(status)));
    message.mutable_failed()->set_permanent(IsPermanent(status));
    SendWithReport(std::move(message));
  }
  checkpoints_.reset();
  operators_.reset();
}

absl::StatusOr<std::unique_ptr<operators::Operator>> Task::OpenOperator(
    const operators::OperatorContext& context) {
  const proto::Node& node = context.node();
  if (!node.has_source()) return operators::OpenDownstreamOperator(context);
  const auto announce = [this, group = node.source().pace_group()](std::optional<int64_t> at) {
    ReportWatermark(group, at);
  };
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<operators::SourceOperator> source,
                        operators::SourceOperator::Open(context, [this] { Wake(); }, announce));
  source_ = source.get();
  return source;
}

absl::Status Task::Loop() {
  WEIR_RETURN_IF_ERROR(CheckStorage(job_));
  WEIR_RETURN_IF_ERROR(operators::PreparePlugins(job_));
  WEIR_RETURN_IF_ERROR(operators_->Open());
  // A source finds its splits in its first step, and no snapshot may come before that.
  if (source_ != nullptr) WEIR_RETURN_IF_ERROR(StepSource().status());
  proto::ToJobManager running;
  running.mutable_running();
  SendWithReport(std::move(running));

  while (!job_.stopping) {
    blocked_ = false;
    WEIR_RETURN_IF_ERROR(mailbox_.RunMail());
    WEIR_RETURN_IF_ERROR(operators_->CheckBackgroundWork());
    ReportCommits();
    int64_t wait_us = kReportEveryUs;
    const bool has_credit = operators_->has_credit();
    if (has_credit && !halted()) {
      WEIR_ASSIGN_OR_RETURN(wait_us, source_ != nullptr ? StepSource() : StepGate());
    }
    // Timers may emit rows, and the first event on each channel must be its activity.
    if (activity_ && !halted()) {
      WEIR_ASSIGN_OR_RETURN(const int64_t timer_ms, operators_->FireProcessingTimeTimers());
      wait_us = std::min(wait_us, 1000 * std::clamp<int64_t>(timer_ms - clock_.NowMs(), 0, 1000));
    }
    // If an operator has waited, it may have consumed a wake-up for this loop, so do not sleep.
    WEIR_RETURN_IF_ERROR(Block(blocked_ ? 0 : wait_us, /*for_credit=*/!has_credit));
  }
  return absl::OkStatus();
}

absl::Status Task::Block(int64_t span_us, bool for_credit) {
  if (clock_.SteadyUs() >= next_report_us_) RefreshReport();
  if (span_us > 0 && !job_.stopping) {
    std::optional<Stopwatch::Charge> charge;
    if (for_credit) charge.emplace(stopwatch_, backpressured_us_);
    mailbox_.Wait(std::min(span_us, kReportEveryUs));
    blocked_ = true;
  }
  return job_.stopping ? absl::CancelledError("the task is stopping") : absl::OkStatus();
}

absl::StatusOr<int64_t> Task::StepSource() {
  int64_t wait_us = 0;
  WEIR_RETURN_IF_ERROR(operators_->RunAsHead([&] {
    WEIR_ASSIGN_OR_RETURN(wait_us, source_->Step(operators_->max_batch_rows()));
    return absl::OkStatus();
  }));
  WEIR_RETURN_IF_ERROR(On(source_->activity()));
  if (source_->ended() && !drained_) WEIR_RETURN_IF_ERROR(On(EndOfRows{}));
  return wait_us;
}

absl::StatusOr<int64_t> Task::StepGate() {
  const std::optional<Event> event = gate_->Next();
  if (!event) return kReportEveryUs;
  WEIR_RETURN_IF_ERROR(std::visit([this](const auto& each) { return On(each); }, *event));
  return 0;
}

absl::Status Task::On(operators::Barrier barrier) {
  WEIR_CHECK(activity_ && barrier.id > last_barrier_);
  last_barrier_ = barrier.id;
  const int64_t start_us = clock_.SteadyUs();
  if (barrier.halt) halted_by_ = barrier.id;
  WEIR_RETURN_IF_ERROR(operators_->BeforeBarrier());
  operators_->Broadcast(barrier);
  WEIR_ASSIGN_OR_RETURN(std::vector<operators::PendingState> states, operators_->Snapshot(barrier));
  proto::ToJobManager::Acknowledge acknowledge;
  acknowledge.set_checkpoint(barrier.id.value());
  acknowledge.set_alignment_us(gate_ ? gate_->alignment_us() : 0);
  acknowledge.set_pause_us(clock_.SteadyUs() - start_us);
  checkpoints_->Write(std::move(acknowledge), std::move(states));
  return absl::OkStatus();
}

absl::Status Task::On(operators::Activity activity) {
  // An input that has ended, or whose watermark follows the clock, still fires this task's windows
  // and timers. Stay active, so that downstream tasks wait for those results.
  if (keyed_ && activity != operators::Activity::kIdle) activity = operators::Activity::kActive;
  if (std::exchange(activity_, activity) != activity) operators_->Broadcast(activity);
  return absl::OkStatus();
}

absl::Status Task::On(EndOfRows end) {
  WEIR_CHECK(activity_ && !drained_);
  WEIR_RETURN_IF_ERROR(operators_->Finish());
  operators_->Broadcast(end);
  drained_ = true;
  proto::ToJobManager message;
  message.mutable_drained();
  SendWithReport(std::move(message));
  return absl::OkStatus();
}

void Task::ReportWatermark(int group, std::optional<int64_t> watermark) {
  proto::ToJobManager message;
  message.mutable_pace()->set_group(group);
  if (watermark) message.mutable_pace()->set_watermark(*watermark);
  SendToJobManager(std::move(message));
}

void Task::RefreshReport() {
  const int64_t now_us = clock_.SteadyUs();
  next_report_us_ = now_us + kReportEveryUs;
  stopwatch_.Flush();
  proto::TaskReport report;
  *report.mutable_task() = id_;
  report.set_elapsed_ms((now_us - started_us_) / 1000);
  report.set_backpressured_ms(backpressured_us_ / 1000);
  operators_->Report(report);
  const std::lock_guard lock(report_mutex_);
  report_ = std::move(report);
}

proto::TaskReport Task::LatestReport() const {
  const std::lock_guard lock(report_mutex_);
  return report_;
}

void Task::SendToJobManager(proto::ToJobManager message) {
  *message.mutable_task() = id_;
  send_(std::move(message));
}

void Task::SendWithReport(proto::ToJobManager message) {
  RefreshReport();
  proto::ToJobManager reports;
  *reports.mutable_reports()->add_tasks() = LatestReport();
  send_(std::move(reports));
  SendToJobManager(std::move(message));
}

}  // namespace weir::taskmanager
