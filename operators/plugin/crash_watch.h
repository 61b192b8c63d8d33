// A plug-in runs in the TaskManager's process, and can crash it. The process cannot be saved, but
// before it dies it reports which job was at fault. The JobManager can then fail that job and
// restart the others.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace weir::operators {

struct JobContext;

struct Crash {
  std::string how;                  // "SIGSEGV in the plug-in function 'score'".
  const JobContext* job = nullptr;  // The job of the crashed thread, if it has plug-ins.
  bool in_plugin = false;           // The thread was running plug-in code.
  std::vector<void*> stack;         // If there is no `job`.
};

// While it lives, `report` is called if the process crashes, on a thread of its own. The process
// ends when that returns, or after a few seconds.
class CrashWatch {
 public:
  explicit CrashWatch(std::function<void(const Crash&)> report);
  ~CrashWatch();
  CrashWatch(const CrashWatch&) = delete;
  CrashWatch& operator=(const CrashWatch&) = delete;

  // Marks this thread as a task of `job`, which has plug-ins. The first call installs the signal
  // handlers.
  static void WatchThisThread(const JobContext& job);

 private:
  static void AwaitCrash();

  const std::function<void(const Crash&)> report_;
};

// Marks this thread as running the plug-in code named `place`.
class InPlugin {
 public:
  explicit InPlugin(const char* place) : outer_(std::exchange(current_, place)) {}
  ~InPlugin() { current_ = outer_; }
  InPlugin(const InPlugin&) = delete;
  InPlugin& operator=(const InPlugin&) = delete;

  static const char* current() { return current_; }

 private:
  static inline thread_local constinit const char* current_ = nullptr;

  const char* const outer_;
};

}  // namespace weir::operators
