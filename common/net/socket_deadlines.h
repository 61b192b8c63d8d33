#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <absl/base/thread_annotations.h>

namespace weir {

// Shuts a socket down at its deadline, even if data is still trickling through. Thread-safe.
class SocketDeadlines {
 public:
  explicit SocketDeadlines(std::chrono::milliseconds timeout) : timeout_(timeout) {}
  ~SocketDeadlines();

  // Sets the deadline of `socket` to the full timeout from now.
  void Renew(int socket);

  // Must come before `socket` is closed.
  void Cancel(int socket);

 private:
  void Watch();

  const std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::condition_variable stop_;
  std::map<int, std::chrono::steady_clock::time_point> deadlines_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread watcher_{[this] { Watch(); }};
};

}  // namespace weir
