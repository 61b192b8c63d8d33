#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "common/base/status.h"

namespace weir::connectors::kafka {

// A thread that does a sink's waiting for it. It repeats a step for as long as there is work, and
// tries a failed one again without end, unless the failure IsPermanent or is Aborted. Thread-safe.
class Sender {
 public:
  struct Progress {
    int64_t reached = 0;  // In whatever the owner counts. It never falls.
    bool more = false;    // The next step need not wait for Wake.
  };

  // `step` should return soon once `stopping` is set.
  using Step = std::function<absl::StatusOr<Progress>(const std::atomic<bool>& stopping)>;

  // Takes the first step at once. `sink` is a name for the log.
  Sender(std::string sink, Step step);

  // Waits for the step that is under way.
  ~Sender();

  void Wake();

  int64_t reached() const;
  absl::Status failure() const;

  // A sentence on why the latest step failed. Empty if it did not.
  std::string warning() const;

  // Whether it failed for another cause than a quota.
  bool in_outage() const;

  // A function that waits until `goal` is reached, the sender ends or `give_up` is set. It may
  // outlive the sender.
  std::function<absl::Status()> Awaiting(int64_t goal, const std::atomic<bool>& give_up) const;

 private:
  struct Shared;

  void Run();

  const std::string sink_;
  const Step step_;
  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace weir::connectors::kafka
