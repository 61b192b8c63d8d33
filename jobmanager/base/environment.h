// The JobManager's state machines reach the clock, storage and connectors only through these types.
// They run on one thread and never block, so a test can deliver their events in any order.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/storage/storage.h"
#include "common/time/clock.h"
#include "connectors/sink.h"
#include "proto/connector.pb.h"

namespace weir::jobmanager {

// Called once with the result of a request, possibly later.
template <typename T>
using Reply = std::function<void(absl::StatusOr<T>)>;

// Runs blocking calls off the event loop.
class Background {
 public:
  virtual ~Background() = default;

  // Runs `work` on another thread, and then `then` on the event loop. A lane is a named queue: the
  // work in one lane runs in order.
  virtual void Run(const std::string& lane, std::function<void()> work,
                   std::function<void()> then) = 0;

  // Like Run, and passes the result of `work` to `then`.
  template <typename Work, typename Then>
  void Compute(const std::string& lane, Work work, Then then) {
    const auto result = std::make_shared<std::optional<decltype(work())>>();
    Run(
        lane, [result, work = std::move(work)] { result->emplace(work()); },
        [result, then = std::move(then)] { then(std::move(**result)); });
  }
};

// The blocking calls of connectors/source.h and connectors/sink.h.
struct Connectors {
  std::function<absl::StatusOr<std::vector<proto::Split>>(const proto::Source&, int parallelism)>
      plan_splits;
  std::function<absl::Status(const proto::Sink&)> check_sink;
  std::function<absl::Status(const connectors::SinkContext&)> settle_sink;
};

struct Policy {
  // A TaskManager that is silent for this long is lost.
  int64_t heartbeat_timeout_ms = 5'000;
  // How many times in a row a restart, a final checkpoint or a write is retried before the job
  // fails. Empty: without limit.
  std::optional<int> max_retries;
  // For `weir run`: a stored job is resumed only when a job of the same name is submitted.
  bool resume_on_submit = false;
  // If false, a new job with plug-ins is refused, and a stored one fails.
  bool allows_plugins = true;
  // Whether a job's failure is an error in the log. `weir run` ends with that error instead.
  bool logs_failures = true;
};

struct Environment {
  const Clock& clock;
  Background& background;
  std::shared_ptr<Storage> storage;
  Connectors connectors;
  Policy policy;
};

// Replaces timers. After every event, each state machine's Advance asks whether its deadlines are
// reached. The earliest deadline that is not yet reached is when Advance must run again.
class Wakeup {
 public:
  explicit Wakeup(int64_t now_ms) : now_ms_(now_ms) {}

  bool Reached(int64_t deadline_ms) {
    if (deadline_ms <= now_ms_) return true;
    next_ms_ = std::min(next_ms_, deadline_ms);
    return false;
  }

  int64_t next_ms() const { return next_ms_; }

 private:
  int64_t now_ms_;  // On the steady clock.
  int64_t next_ms_ = kMaxTime;
};

// Counts consecutive failures, and delays each retry: 100 ms, doubling up to 10 s.
class Backoff {
 public:
  void Fail(const Clock& clock) {
    due_ms_ = clock.SteadyMs() + std::min<int64_t>(100 << std::min(failures_, 7), 10'000);
    ++failures_;
  }

  int failures() const { return failures_; }
  int64_t due_ms() const { return due_ms_; }
  bool Exhausted(const Policy& policy) const {
    return policy.max_retries && failures_ > *policy.max_retries;
  }

 private:
  int failures_ = 0;
  int64_t due_ms_ = kMinTime;
};

}  // namespace weir::jobmanager
