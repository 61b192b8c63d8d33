#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>

#include <absl/base/thread_annotations.h>

#include "proto/exchange.pb.h"

namespace weir::taskmanager {

// Queues frames for the thread that writes a link's stream, so that tasks never block on the
// network. Credit bounds its length. Thread-safe.
//
// Each gRPC message costs wake-ups and system calls whatever its size, so frames are sent in
// bundles. Only under heavy traffic does a bundle wait to fill.
class FrameQueue {
 public:
  // After a bundle of kHeavyBytes or more, the next waits up to `linger` to reach kFullBytes.
  static constexpr size_t kHeavyBytes = 32 << 10;
  static constexpr size_t kFullBytes = 1 << 20;

  explicit FrameQueue(std::chrono::microseconds linger = std::chrono::milliseconds(4))
      : linger_(linger) {}

  // Does nothing after Close.
  void Push(proto::Frame frame);

  // Waits for the next bundle, which exceeds kFullBytes only if it is a single frame. Empty once
  // the queue is closed and has no frame left.
  std::optional<proto::Frame> Pop();

  void Close();

 private:
  const std::chrono::microseconds linger_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<proto::Frame> frames_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool lingering_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir::taskmanager
