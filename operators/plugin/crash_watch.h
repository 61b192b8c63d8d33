// A plug-in runs in the TaskManager's process, and can bring it down. The process cannot be saved,
// since any of its memory may be spoilt, but it can say with its last breath who did it. That is
// what lets the JobManager give up on one job and restart the others.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace weir::operators {

struct JobContext;

struct Crash {
  std::string how;                  // "SIGSEGV in the plug-in function 'score'".
  const JobContext* job = nullptr;  // Whose task it was, if that job has plug-ins.
  bool in_plugin = false;           // That task was in a call of one.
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

  // For the rest of its life, this thread is a task of `job`, which has plug-ins. Until the first
  // call, the process's signals are left alone.
  static void WatchThisThread(const JobContext& job);

 private:
  static void AwaitCrash();

  const std::function<void(const Crash&)> report_;
};

// While it lives, this thread runs the code that `place` names.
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
