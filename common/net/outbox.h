#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include <absl/base/thread_annotations.h>

namespace weir {

// Messages waiting for the one thread that writes them to a stream, so that senders never block on
// the network. It carries control messages, whose time-outs bound its length. Thread-safe.
template <typename Message>
class Outbox {
 public:
  // Does nothing after Close.
  void Push(Message message) {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    messages_.push_back(std::move(message));
    changed_.notify_one();
  }

  // Waits for the next message. Empty once the outbox is closed and has none left.
  std::optional<Message> Pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !messages_.empty(); });
    if (messages_.empty()) return std::nullopt;
    std::optional<Message> message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> messages_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir
