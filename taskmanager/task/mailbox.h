#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/base/status.h"

namespace weir::taskmanager {

// Lets other threads post work to a task's thread, or wake it up.
class Mailbox {
 public:
  using Mail = std::function<absl::Status()>;

  // Any thread may call these two.
  void Post(Mail mail) {
    const std::lock_guard lock(mutex_);
    mail_.push_back(std::move(mail));
    woken_ = true;
    changed_.notify_one();
  }
  void Wake() {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    changed_.notify_one();
  }

  // Runs the posted work in order, and stops at the first failure.
  absl::Status RunMail() {
    std::unique_lock lock(mutex_);
    const std::vector<Mail> mail = std::exchange(mail_, {});
    lock.unlock();
    for (const Mail& each : mail) WEIR_RETURN_IF_ERROR(each());
    return absl::OkStatus();
  }

  // Returns early if there has been a wake-up since the last call.
  void Wait(int64_t span_us) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::microseconds(span_us), [this] { return woken_; });
    woken_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Mail> mail_ ABSL_GUARDED_BY(mutex_);
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir::taskmanager
