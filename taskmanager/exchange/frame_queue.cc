#include "taskmanager/exchange/frame_queue.h"

#include <utility>

namespace weir::taskmanager {
namespace {

size_t WeightOf(const proto::Frame& frame) {
  constexpr size_t kFramingBytes = 32;
  return frame.batch().size() + kFramingBytes;
}

}  // namespace

void FrameQueue::Push(proto::Frame frame) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  bytes_ += WeightOf(frame);
  frames_.push_back(std::move(frame));
  if (!lingering_ || bytes_ >= kFullBytes) changed_.notify_one();
}

std::optional<proto::Frame> FrameQueue::Pop() {
  std::unique_lock lock(mutex_);
  if (lingering_) {
    changed_.wait_for(lock, linger_, [this] { return closed_ || bytes_ >= kFullBytes; });
    lingering_ = false;
  }
  changed_.wait(lock, [this] { return closed_ || !frames_.empty(); });
  if (frames_.empty()) return std::nullopt;

  proto::Frame bundle;
  size_t taken_bytes = 0;
  do {
    taken_bytes += WeightOf(frames_.front());
    *bundle.mutable_bundle()->add_frames() = std::move(frames_.front());
    frames_.pop_front();
  } while (!frames_.empty() && taken_bytes + WeightOf(frames_.front()) <= kFullBytes);
  bytes_ -= taken_bytes;
  lingering_ = taken_bytes >= kHeavyBytes;
  return bundle;
}

void FrameQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace weir::taskmanager
