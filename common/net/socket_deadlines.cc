#include "common/net/socket_deadlines.h"

#include <sys/socket.h>

#include <algorithm>

#include "common/base/worker.h"

namespace weir {

SocketDeadlines::~SocketDeadlines() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  watcher_.join();
}

void SocketDeadlines::Renew(int socket) {
  const std::lock_guard lock(mutex_);
  deadlines_[socket] = std::chrono::steady_clock::now() + allowance_;
}

void SocketDeadlines::Lift(int socket) {
  const std::lock_guard lock(mutex_);
  deadlines_.erase(socket);
}

void SocketDeadlines::Watch() {
  NameThisThread("http-deadlines");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto now = std::chrono::steady_clock::now();
    auto next = now + allowance_;  // No deadline that is yet to be set comes sooner.
    std::erase_if(deadlines_, [&](const auto& entry) {
      const auto& [socket, deadline] = entry;
      if (deadline <= now) {
        shutdown(socket, SHUT_RDWR);
        return true;
      }
      next = std::min(next, deadline);
      return false;
    });
    stop_.wait_until(lock, next);
  }
}

}  // namespace weir
