#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <absl/base/thread_annotations.h>

namespace weir {

// Shuts down sockets whose time is up, however they trickle. Thread-safe.
class SocketDeadlines {
 public:
  explicit SocketDeadlines(std::chrono::milliseconds allowance) : allowance_(allowance) {}
  ~SocketDeadlines();

  // Gives `socket` the whole allowance, from now.
  void Renew(int socket);

  // Must come before `socket` is closed.
  void Lift(int socket);

 private:
  void Watch();

  const std::chrono::milliseconds allowance_;
  std::mutex mutex_;
  std::condition_variable stop_;
  std::map<int, std::chrono::steady_clock::time_point> deadlines_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread watcher_{[this] { Watch(); }};
};

}  // namespace weir
