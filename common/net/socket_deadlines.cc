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
  deadlines_[socket] = std::chrono::steady_clock::now() + timeout_;
}

void SocketDeadlines::Cancel(int socket) {
  const std::lock_guard lock(mutex_);
  deadlines_.erase(socket);
}

void SocketDeadlines::Watch() {
  NameThisThread("http-deadlines");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto now = std::chrono::steady_clock::now();
    auto next = now + timeout_;  // A deadline that is set later cannot be sooner than this.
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
