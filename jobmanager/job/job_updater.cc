#include "jobmanager/job/job_updater.h"

#include <utility>

#include "common/base/log.h"
#include "jobmanager/job/admission.h"

namespace weir::jobmanager {
namespace {

// A new plan runs this long before its first checkpoint, so that it can fail on its first rows.
constexpr int64_t kTrialMs = 1'000;
// A failed change is reported once the old plan runs again, or after this long.
constexpr int64_t kRollbackTimeoutMs = 10'000;

}  // namespace

JobUpdater::JobUpdater(Environment& environment, Journal& journal,
                       CheckpointCoordinator& checkpoints, proto::JobPlan plan,
                       proto::JobPlan replaced)
    : environment_(environment),
      journal_(journal),
      checkpoints_(checkpoints),
      plan_(std::move(plan)),
      other_(std::move(replaced)),
      stage_(on_trial() ? Stage::kOnTrial : Stage::kIdle) {}

void JobUpdater::Begin(const proto::JobGraph& graph, Libraries libraries, Done done) {
  stage_ = Stage::kPlanning;
  done_ = std::move(done);
  journal_.HoldFiles();
  // In a separate lane, so that an unreachable broker does not delay the job's checkpoints.
  environment_.background.Compute(
      "update of " + journal_.job().value(),
      [&connectors = environment_.connectors, &store = journal_.store(), graph, current = plan_,
       latest = LatestCheckpoint(journal_.durable())] {
        return PlanUpdate(connectors, store, current, latest, graph);
      },
      [this, libraries = std::move(libraries)](absl::StatusOr<proto::JobPlan> plan) {
        if (stage_ != Stage::kPlanning) return;
        if (!plan.ok()) return Finish(plan.status());
        other_ = *std::move(plan);
        StorePlan(libraries);
      });
}

void JobUpdater::StorePlan(Libraries libraries) {
  journal_.WithStore(
      [plan = other_, epoch = journal_.head().epoch(), libraries = std::move(libraries)](
          JobStore& store) { return store.WritePlan(plan, epoch, libraries); },
      [this](absl::StatusOr<std::string> name) {
        if (stage_ != Stage::kPlanning) return;
        if (!name.ok()) return Finish(name.status());
        next_name_ = *std::move(name);
        stage_ = Stage::kPlanned;
      });
}

std::optional<std::string> JobUpdater::Advance(Wakeup& wakeup, bool running) {
  switch (stage_) {
    case Stage::kPlanned:
      if (!running) return BeginTrial();
      Halt();
      break;
    case Stage::kHalted:
      return BeginTrial();
    case Stage::kOnTrial:
    case Stage::kCheckpointing:
      AdvanceTrial(wakeup, running);
      break;
    case Stage::kTrialFailed:
      RollBack(failure_);
      return "a change to it failed";
    case Stage::kRollingBack:
      if (running || wakeup.Reached(due_ms_.value_or(kMinTime))) {
        Finish(Unmet("it failed before its first checkpoint: {}", failure_));
      }
      break;
    case Stage::kIdle:
    case Stage::kPlanning:
    case Stage::kHalting:
      break;
  }
  return std::nullopt;
}

void JobUpdater::Halt() {
  stage_ = Stage::kHalting;
  checkpoints_.RequestHalt([this](const absl::StatusOr<proto::CheckpointSummary>& taken) {
    if (stage_ != Stage::kHalting) return;
    if (!taken.ok()) return Finish(taken.status());
    stage_ = Stage::kHalted;
  });
}

std::string JobUpdater::BeginTrial() {
  journal_.RecordTrial(next_name_);
  plan_.Swap(&other_);
  stage_ = Stage::kOnTrial;
  due_ms_.reset();
  const int from = other_.graph().parallelism();
  const int to = plan_.graph().parallelism();
  return from == to ? "it is being updated"
                    : fmt::format("its parallelism is being changed from {} to {}", from, to);
}

void JobUpdater::AdvanceTrial(Wakeup& wakeup, bool running) {
  if (!on_trial()) {
    if (!journal_.durable().on_trial()) Finish(absl::OkStatus());
    return;
  }
  if (!running || stage_ == Stage::kCheckpointing) return;
  if (!due_ms_) due_ms_ = environment_.clock.SteadyMs() + kTrialMs;
  if (!wakeup.Reached(*due_ms_)) return;
  stage_ = Stage::kCheckpointing;
  checkpoints_.Request([this](const absl::StatusOr<proto::CheckpointSummary>& taken) {
    if (taken.ok() || stage_ != Stage::kCheckpointing || !on_trial()) return;
    failure_ = MessageOf(taken.status());
    stage_ = Stage::kTrialFailed;
  });
}

void JobUpdater::RollBack(const std::string& cause) {
  log::Warning("Job {}: going back to its earlier plan, because {}", journal_.head().name(), cause);
  journal_.RecordRollback(cause);
  plan_.Swap(&other_);
  failure_ = cause;
  stage_ = Stage::kRollingBack;
  due_ms_ = environment_.clock.SteadyMs() + kRollbackTimeoutMs;
}

void JobUpdater::Cancel(const std::string& reason) {
  Answer(Unmet("the change was given up: {}", reason));
}

void JobUpdater::ForgetPlans() {
  plan_ = proto::JobPlan();
  other_ = proto::JobPlan();
}

void JobUpdater::Finish(const absl::Status& outcome) {
  Answer(Annotate(outcome, fmt::format("job {} goes on unchanged", journal_.head().name())));
}

void JobUpdater::Answer(const absl::Status& outcome) {
  stage_ = Stage::kIdle;
  if (!done_) return;
  journal_.ReleaseFiles();
  std::exchange(done_, nullptr)(outcome);
}

}  // namespace weir::jobmanager
