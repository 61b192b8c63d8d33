// All that the JobManager's state machines know of the world. They run on one thread, never block,
// and do nothing unless called, so a test can deliver their events in any order it likes.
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

// Receives the answer to a request: once, and perhaps later.
template <typename T>
using Reply = std::function<void(absl::StatusOr<T>)>;

// Where blocking calls go.
class Background {
 public:
  virtual ~Background() = default;

  // Runs `work` elsewhere, after all earlier work in `lane`, and `then` back on this thread.
  virtual void Run(const std::string& lane, std::function<void()> work,
                   std::function<void()> then) = 0;

  // The same, handing `then` what `work` returns.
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
  // How often in a row a restart, a last checkpoint or a write is tried again before the job
  // fails. Empty: for ever.
  std::optional<int> max_retries;
  // Stored jobs stay untouched until one of the same name is submitted, which carries it on.
  bool resume_on_submit = false;
  // Otherwise a job that has any is refused, and one that is stored already fails.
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

// Takes the place of timers. After every event, each state machine's Advance does whatever has
// become due, and the deadlines that it asks about in vain say when to call it again.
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

// Counts failures in a row, and spaces the tries after them: 100 ms, doubling up to 10 s.
class Retries {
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
