#include "jobmanager/job/scaler.h"

#include <algorithm>
#include <utility>

#include "common/graph/parallelism.h"
#include "common/graph/topology.h"

namespace weir::jobmanager {
namespace {

constexpr int64_t kInitialWaitMs = 3'000;
// Wait this long before scaling up: TaskManagers tend to return together, and each rescale pauses
// the job.
constexpr int64_t kStabilizeMs = 2'000;
constexpr int64_t kRetryMs = 10'000;
constexpr int64_t kRetryLeavingMs = 500;

}  // namespace

Scaler::Scaler(const Clock& clock, const SlotPool& slots, const JobId& job,
               CheckpointCoordinator& checkpoints)
    : clock_(clock),
      slots_(slots),
      job_(job),
      checkpoints_(checkpoints),
      wait_until_ms_(clock.SteadyMs() + kInitialWaitMs) {}

void Scaler::OnDeployed() {
  wait_until_ms_ = kMinTime;
  stage_ = Stage::kIdle;
  on_offer_ = 0;
}

int Scaler::SlotsToAsk(const proto::JobGraph& wanted, Wakeup& wakeup) const {
  const int all = SlotsNeeded(wanted);
  if (available_slots() >= all || waits_for_all(wakeup)) return all;
  return std::max(available_slots(), LeastSlots(wanted));
}

bool Scaler::Move(const proto::JobGraph& wanted, int slots, Wakeup& wakeup) {
  if (stage_ == Stage::kHalting) return false;
  if (std::exchange(stage_, Stage::kIdle) == Stage::kHalted) return true;
  const int on_offer = std::min(available_slots(), SlotsNeeded(wanted));
  if (std::exchange(on_offer_, on_offer) != on_offer)
    grow_at_ms_ = clock_.SteadyMs() + kStabilizeMs;
  if (checkpoints_.halting()) return false;
  const bool due = slots_.HoldsRetired(job_) ? wakeup.Reached(leave_at_ms_)
                                             : on_offer > slots && wakeup.Reached(grow_at_ms_);
  if (!due) return false;
  stage_ = Stage::kHalting;
  checkpoints_.RequestHalt([this](const absl::StatusOr<proto::CheckpointSummary>& taken) {
    stage_ = taken.ok() ? Stage::kHalted : Stage::kIdle;
    grow_at_ms_ = clock_.SteadyMs() + kRetryMs;
    leave_at_ms_ = taken.ok() ? kMinTime : clock_.SteadyMs() + kRetryLeavingMs;
  });
  return false;
}

}  // namespace weir::jobmanager
