#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/base/worker.h"
#include "jobmanager/base/environment.h"

namespace weir::jobmanager {

// The real threads behind the JobManager's state machines: one for events, and one for each lane
// that has background work.
class EventLoop final : public Background {
 public:
  ~EventLoop() override { Stop(); }

  // Calls `advance` after each batch of events, and at the steady time that it last returned.
  void Start(std::function<int64_t()> advance);

  // Waits for all background work, and drops every later event.
  void Stop();

  // Thread-safe.
  void Post(std::function<void()> event);

  // Must be called on the event loop.
  void Run(const std::string& lane, std::function<void()> work,
           std::function<void()> then) override;

 private:
  struct Lane {
    Worker worker{"jobmanager-io"};
    int unfinished = 0;
  };

  void Loop(const std::function<int64_t()>& advance);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void()>> events_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, Lane> lanes_;
  std::thread thread_;
};

}  // namespace weir::jobmanager
