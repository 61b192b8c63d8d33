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

// Frames on their way to the one thread that writes a link's stream, so that tasks never block on
// the network. Credit bounds its length. Thread-safe.
//
// A message costs wake-ups and system calls on both sides, whatever its size, so frames leave in
// bundles. Under a heavy flow the next bundle gets a moment to fill; a light flow never waits.
class FrameQueue {
 public:
  static constexpr size_t kHeavyBytes = 32 << 10;  // The next bundle waits after one of this size,
  static constexpr size_t kFullBytes = 1 << 20;    // until it has this much, or for `linger`.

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
