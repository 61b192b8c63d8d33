#include "operators/plugin/crash_watch.h"

#include <execinfo.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <set>
#include <thread>

#include "common/base/log.h"
#include "common/base/worker.h"

namespace weir::operators {
namespace {

constexpr int kReportTimeoutMs = 5'000;
constexpr size_t kSignalStackBytes = 256 << 10;

struct FatalSignal {
  int number;
  const char* name;
  struct sigaction before;
};

// What the crashing thread leaves for the reporting one. It is never destroyed.
struct CrashInfo {
  std::array<FatalSignal, 6> signals = {{{SIGSEGV, "SIGSEGV"},
                                         {SIGBUS, "SIGBUS"},
                                         {SIGFPE, "SIGFPE"},
                                         {SIGILL, "SIGILL"},
                                         {SIGTRAP, "SIGTRAP"},
                                         {SIGABRT, "SIGABRT"}}};
  std::atomic<bool> claimed = false;
  std::atomic<bool> reported = false;
  sem_t wakeup = {};  // The one kind of notification that a signal handler may give.

  const char* cause = nullptr;
  const char* place = nullptr;
  const JobContext* job = nullptr;
  std::array<void*, 64> stack = {};
  int stack_depth = 0;

  std::mutex mutex;
  std::set<const CrashWatch*> watches;
};

CrashInfo& TheCrash() {
  static auto* const kCrash = new CrashInfo;
  return *kCrash;
}

thread_local constinit const JobContext* job_of_thread = nullptr;

// Async-signal-safe. Another thread sends the report, so a hang there cannot keep the process
// alive.
void ReportCrash(const char* cause) {
  CrashInfo& shared = TheCrash();
  if (!shared.claimed.exchange(true)) {
    shared.cause = cause;
    shared.place = InPlugin::current();
    shared.job = job_of_thread;
    if (shared.job == nullptr) {
      shared.stack_depth = backtrace(shared.stack.data(), static_cast<int>(shared.stack.size()));
    }
    sem_post(&shared.wakeup);
  }
  const timespec millisecond = {.tv_nsec = 1'000'000};
  for (int waited_ms = 0; waited_ms < kReportTimeoutMs && !shared.reported; ++waited_ms) {
    nanosleep(&millisecond, nullptr);
  }
}

void OnFatalSignal(int number, siginfo_t* info, void* /*context*/) {
  for (const FatalSignal& fatal : TheCrash().signals) {
    if (fatal.number != number) continue;
    // A signal sent by another process is no plug-in's fault.
    if (info->si_code > 0 || info->si_pid == getpid()) ReportCrash(fatal.name);
    sigaction(number, &fatal.before, nullptr);
  }
  raise(number);
}

// Weir never calls exit() while a CrashWatch exists, so a plug-in must have.
void OnExit() {
  std::unique_lock lock(TheCrash().mutex);
  if (TheCrash().watches.empty()) return;
  lock.unlock();
  ReportCrash("a call of exit()");
  _exit(EXIT_FAILURE);
}

class WatchedThread {
 public:
  // The handler needs its own stack, in case a plug-in overflowed the thread's.
  WatchedThread() : stack_(kSignalStackBytes) {
    const stack_t own = {.ss_sp = stack_.data(), .ss_size = stack_.size()};
    sigaltstack(&own, &before_);
  }

  // exit() destroys thread-local variables first, so this runs while all statics still exist.
  ~WatchedThread() {
    if (InPlugin::current() != nullptr) OnExit();
    job_of_thread = nullptr;
    sigaltstack(&before_, nullptr);
  }

 private:
  std::vector<char> stack_;
  stack_t before_ = {};
};

}  // namespace

CrashWatch::CrashWatch(std::function<void(const Crash&)> report) : report_(std::move(report)) {
  const std::lock_guard lock(TheCrash().mutex);
  TheCrash().watches.insert(this);
}

CrashWatch::~CrashWatch() {
  const std::lock_guard lock(TheCrash().mutex);
  TheCrash().watches.erase(this);
}

void CrashWatch::WatchThisThread(const JobContext& job) {
  static std::once_flag once;
  std::call_once(once, [] {
    CrashInfo& shared = TheCrash();
    backtrace(shared.stack.data(), 1);  // Its first call loads a library, which a handler must not.
    sem_init(&shared.wakeup, 0, 0);
    std::thread(AwaitCrash).detach();
    std::atexit(OnExit);
    struct sigaction action = {};
    action.sa_sigaction = OnFatalSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (FatalSignal& fatal : shared.signals) sigaction(fatal.number, &action, &fatal.before);
  });
  thread_local const WatchedThread watched;
  job_of_thread = &job;
}

void CrashWatch::AwaitCrash() {
  NameThisThread("crash-watch");
  CrashInfo& shared = TheCrash();
  while (sem_wait(&shared.wakeup) != 0) {
  }
  Crash crash = {shared.cause, shared.job, shared.place != nullptr,
                 std::vector(shared.stack.begin(), shared.stack.begin() + shared.stack_depth)};
  if (crash.in_plugin) crash.how.append(" in ").append(shared.place);
  const std::lock_guard lock(shared.mutex);
  for (const CrashWatch* watch : shared.watches) watch->report_(crash);
  // Last, because a crash within fprintf leaves standard error locked.
  log::Error("This process is crashing, with {}", crash.how);
  shared.reported = true;
}

}  // namespace weir::operators
