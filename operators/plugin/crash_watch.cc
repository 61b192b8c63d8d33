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

constexpr int kLastWordsPatienceMs = 5'000;
constexpr size_t kSignalStackBytes = 256 << 10;

struct FatalSignal {
  int number;
  const char* name;
  struct sigaction before;
};

// What the crashing thread leaves for the reporting one. It is never destroyed.
struct CrashScene {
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

CrashScene& TheScene() {
  static auto* const kScene = new CrashScene;
  return *kScene;
}

thread_local constinit const JobContext* job_of_thread = nullptr;

// Does only what a signal handler may. The report is made elsewhere, where it can hang or crash in
// turn without keeping the process alive.
void SayLastWords(const char* cause) {
  CrashScene& scene = TheScene();
  if (!scene.claimed.exchange(true)) {
    scene.cause = cause;
    scene.place = InPlugin::current();
    scene.job = job_of_thread;
    if (scene.job == nullptr) {
      scene.stack_depth = backtrace(scene.stack.data(), static_cast<int>(scene.stack.size()));
    }
    sem_post(&scene.wakeup);
  }
  const timespec millisecond = {.tv_nsec = 1'000'000};
  for (int waited_ms = 0; waited_ms < kLastWordsPatienceMs && !scene.reported; ++waited_ms) {
    nanosleep(&millisecond, nullptr);
  }
}

void OnFatalSignal(int number, siginfo_t* info, void* /*context*/) {
  for (const FatalSignal& fatal : TheScene().signals) {
    if (fatal.number != number) continue;
    // One that another process sent is as innocent as `kill -9`.
    if (info->si_code > 0 || info->si_pid == getpid()) SayLastWords(fatal.name);
    sigaction(number, &fatal.before, nullptr);
  }
  raise(number);
}

// Weir itself exits only once its TaskManager is gone.
void OnExit() {
  std::unique_lock lock(TheScene().mutex);
  if (TheScene().watches.empty()) return;
  lock.unlock();
  SayLastWords("a call of exit()");
  _exit(EXIT_FAILURE);
}

class WatchedThread {
 public:
  // The handler needs a stack of its own, for when a plug-in has used the thread's up.
  WatchedThread() : stack_(kSignalStackBytes) {
    const stack_t own = {.ss_sp = stack_.data(), .ss_size = stack_.size()};
    sigaltstack(&own, &before_);
  }

  // exit() begins by destroying its thread's variables, so this hears of it before any static
  // variable is gone.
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
  const std::lock_guard lock(TheScene().mutex);
  TheScene().watches.insert(this);
}

CrashWatch::~CrashWatch() {
  const std::lock_guard lock(TheScene().mutex);
  TheScene().watches.erase(this);
}

void CrashWatch::WatchThisThread(const JobContext& job) {
  static std::once_flag once;
  std::call_once(once, [] {
    CrashScene& scene = TheScene();
    backtrace(scene.stack.data(), 1);  // Its first call loads a library, which a handler must not.
    sem_init(&scene.wakeup, 0, 0);
    std::thread(AwaitCrash).detach();
    std::atexit(OnExit);
    struct sigaction action = {};
    action.sa_sigaction = OnFatalSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (FatalSignal& fatal : scene.signals) sigaction(fatal.number, &action, &fatal.before);
  });
  thread_local const WatchedThread watched;
  job_of_thread = &job;
}

void CrashWatch::AwaitCrash() {
  NameThisThread("crash-watch");
  CrashScene& scene = TheScene();
  while (sem_wait(&scene.wakeup) != 0) {
  }
  Crash crash = {scene.cause, scene.job, scene.place != nullptr,
                 std::vector(scene.stack.begin(), scene.stack.begin() + scene.stack_depth)};
  if (crash.in_plugin) crash.how.append(" in ").append(scene.place);
  const std::lock_guard lock(scene.mutex);
  for (const CrashWatch* watch : scene.watches) watch->report_(crash);
  // Last, because a crash within fprintf leaves standard error locked.
  log::Error("This process is crashing, with {}", crash.how);
  scene.reported = true;
}

}  // namespace weir::operators
