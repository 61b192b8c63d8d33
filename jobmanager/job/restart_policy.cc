#include "jobmanager/job/restart_policy.h"

#include <utility>

#include <fmt/core.h>

#include "common/base/text.h"
#include "jobmanager/base/summaries.h"

namespace weir::jobmanager {
namespace {

constexpr int kMaxCertainCrashes = 3;
// This limit is higher, so that a job seldom fails for crashes that another job has caused.
constexpr int kMaxCrashes = 10;
constexpr int64_t kForgetCrashesMs = 3'600'000;

}  // namespace

RestartPolicy::Failure RestartPolicy::OnTaskFailed(const std::string& cause, bool permanent) {
  const int64_t completed = completed_checkpoints();
  if (std::exchange(completed_at_failure_, completed) != completed) ResetBackoff();
  backoff_.Fail(environment_.clock);
  if (permanent) return cause;
  if (!backoff_.Exhausted(environment_.policy)) return std::nullopt;
  return fmt::format("{}; gave up after {} without progress", cause,
                     Counted(backoff_.failures() - 1, "restart"));
}

RestartPolicy::Failure RestartPolicy::OnRestoreFailed(const std::string& cause, bool permanent) {
  backoff_.Fail(environment_.clock);
  if (permanent || backoff_.Exhausted(environment_.policy)) return cause;
  return std::nullopt;
}

RestartPolicy::Failure RestartPolicy::OnReportedCrash(const std::string& taskmanager,
                                                      int64_t attempt,
                                                      const proto::ToJobManager::Crashed& crashed) {
  proto::JobRecord::Crashes crashes = journal_.head().crashes();
  const std::optional<int> attempts = CountCrash(
      attempt, crashed.certain(), environment_.clock.NowMs(), completed_checkpoints(), crashes);
  journal_.RecordCrashes(crashes);
  if (!attempts) return std::nullopt;
  return fmt::format("its plug-ins {} crashed a TaskManager in {}; the last was {}, with {}",
                     crashed.certain() ? "have" : "may have", Counted(*attempts, "attempt"),
                     taskmanager, Excerpt(crashed.how(), kMaxCauseBytes));
}

RestartPolicy::Failure RestartPolicy::OnUnreportedCrash(const std::string& taskmanager,
                                                        int64_t attempt) {
  if (std::exchange(crashed_attempt_, attempt) == attempt) return std::nullopt;
  const int64_t completed = completed_checkpoints();
  if (std::exchange(completed_at_crash_, completed) != completed) unreported_crashes_ = 0;
  if (++unreported_crashes_ < kMaxCrashes) return std::nullopt;
  return fmt::format(
      "its plug-ins may have ended a TaskManager, or used up its memory, in {} with no checkpoint "
      "in between; the last was {}",
      Counted(unreported_crashes_, "attempt"), taskmanager);
}

std::optional<int> CountCrash(int64_t attempt, bool certain, int64_t now_ms,
                              int64_t completed_checkpoints, proto::JobRecord::Crashes& crashes) {
  // One row may crash several TaskManagers at once, so each attempt counts only once.
  if (attempt <= crashes.attempt()) return std::nullopt;
  if (now_ms - crashes.at_ms() >= kForgetCrashesMs &&
      completed_checkpoints > crashes.completed_checkpoints()) {
    crashes.Clear();
  }
  crashes.set_certain(crashes.certain() + (certain ? 1 : 0));
  crashes.set_suspected(crashes.suspected() + (certain ? 0 : 1));
  crashes.set_attempt(attempt);
  crashes.set_at_ms(now_ms);
  crashes.set_completed_checkpoints(completed_checkpoints);
  const int all = crashes.certain() + crashes.suspected();
  if (crashes.certain() < kMaxCertainCrashes && all < kMaxCrashes) return std::nullopt;
  return all;
}

}  // namespace weir::jobmanager
