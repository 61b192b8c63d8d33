#include "jobmanager/scheduler/crash_count.h"

#include <utility>

namespace weir::jobmanager {
namespace {

constexpr int kMostCertainCrashes = 3;
// Higher, so that a job is seldom given up for what another has done.
constexpr int kMostCrashes = 10;
constexpr int64_t kForgetCrashesMs = 3'600'000;

}  // namespace

std::optional<int> CountCrash(int64_t attempt, bool certain, int64_t now_ms,
                              proto::JobRecord& record) {
  proto::JobRecord::Crashes& crashes = *record.mutable_crashes();
  // One row may bring down several TaskManagers at once.
  if (attempt <= crashes.attempt()) return std::nullopt;
  if (now_ms - crashes.at_ms() >= kForgetCrashesMs &&
      record.completed_checkpoints() > crashes.completed_checkpoints()) {
    crashes.Clear();
  }
  crashes.set_certain(crashes.certain() + (certain ? 1 : 0));
  crashes.set_suspected(crashes.suspected() + (certain ? 0 : 1));
  crashes.set_attempt(attempt);
  crashes.set_at_ms(now_ms);
  crashes.set_completed_checkpoints(record.completed_checkpoints());
  const int all = crashes.certain() + crashes.suspected();
  if (crashes.certain() < kMostCertainCrashes && all < kMostCrashes) return std::nullopt;
  return all;
}

std::optional<int> WordlessDeaths::Count(int64_t attempt, const proto::JobRecord& record) {
  if (std::exchange(attempt_, attempt) == attempt) return std::nullopt;
  const int64_t completed = record.completed_checkpoints();
  if (std::exchange(completed_checkpoints_, completed) != completed) attempts_ = 0;
  return ++attempts_ < kMostCrashes ? std::nullopt : std::optional(attempts_);
}

}  // namespace weir::jobmanager
