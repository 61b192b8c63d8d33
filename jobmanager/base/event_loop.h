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

  // Calls `advance` after each run of events, and by the steady time that it last returned.
  void Start(std::function<int64_t()> advance);

  // Waits for the background work that was handed out, and drops every event from then on.
  void Stop();

  // Thread-safe.
  void Post(std::function<void()> event);

  // Only events may call it.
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
