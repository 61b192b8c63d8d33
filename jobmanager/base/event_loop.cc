#include "jobmanager/base/event_loop.h"

#include <chrono>
#include <utility>

namespace weir::jobmanager {

void EventLoop::Start(std::function<int64_t()> advance) {
  thread_ = std::thread([this, advance = std::move(advance)] {
    NameThisThread("jobmanager");
    Loop(advance);
  });
}

void EventLoop::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    events_.clear();
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  lanes_.clear();
}

void EventLoop::Post(std::function<void()> event) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  events_.push_back(std::move(event));
  changed_.notify_one();
}

void EventLoop::Run(const std::string& lane, std::function<void()> work,
                    std::function<void()> then) {
  Lane& queue = lanes_[lane];
  ++queue.unfinished;
  queue.worker.Post([this, lane, work = std::move(work), then = std::move(then)] {
    work();
    Post([this, lane, then] {
      then();
      if (--lanes_.at(lane).unfinished == 0) lanes_.erase(lane);
    });
  });
}

void EventLoop::Loop(const std::function<int64_t()>& advance) {
  while (true) {
    const int64_t due_ms = advance();
    const std::chrono::milliseconds timeout(due_ms - SystemClock().SteadyMs());
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [this] { return stopping_ || !events_.empty(); });
    if (stopping_) return;
    const std::vector<std::function<void()>> events = std::exchange(events_, {});
    lock.unlock();
    for (const auto& event : events) event();
  }
}

}  // namespace weir::jobmanager
