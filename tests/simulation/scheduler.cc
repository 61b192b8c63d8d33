#include "tests/simulation/scheduler.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/base/check.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace weir::sim {

using Alarms = std::multimap<int64_t, Thread*>;

struct Thread {
  Process* process = nullptr;
  size_t number = 0;
  std::function<void()> body;
  bool ended = false;

  ucontext_t context = {};
  char* stack = nullptr;

  const void* awaited = nullptr;
  Alarms::iterator alarm;  // The end, if it has none.
  bool woken = false;
};

namespace {

constexpr size_t kStackBytes = 1 << 20;
constexpr size_t kGuardBytes = 4096;

class Scheduler {
 public:
  Scheduler() { current_ = &Add(observer); }

  Thread& current() { return *current_; }

  Thread* Spawn(Process& process, std::function<void()> body) {
    Thread& thread = Add(process);
    thread.body = std::move(body);
    thread.stack = TakeStack();
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack, .ss_size = kStackBytes};
    makecontext(&thread.context, Begin, 0);
    ready_.push_back(&thread);
    return &thread;
  }

  bool Wait(const void* address, int64_t deadline) {
    Thread& thread = *current_;
    thread.woken = false;
    thread.awaited = address;
    if (address != nullptr) waiting_[address].push_back(&thread);
    if (deadline != kNever) thread.alarm = alarms_.emplace(deadline, &thread);
    RunAnother();
    return thread.woken;
  }

  void Wake(const void* address, size_t most) {
    for (; most > 0; --most) {
      const auto waiters = waiting_.find(address);
      if (waiters == waiting_.end()) return;
      Thread& thread = *waiters->second.front();
      thread.woken = true;
      MakeReady(thread);
    }
  }

  static Scheduler& Get() {
    static auto* const scheduler = new Scheduler;  // Libraries take locks before and after `main`.
    return *scheduler;
  }

  Process observer{"observer"};
  Chance dice{0};
  uint64_t digest = 0;
  int lag_odds = 0;
  int64_t now = kSecond;

 private:
  static void Begin() {
    Scheduler& scheduler = Get();
    Thread& thread = *scheduler.current_;
    scheduler.FinishSwitch();
    std::exchange(thread.body, nullptr)();
    thread.ended = true;
    WakeAll(&thread);
    scheduler.spare_stacks_.push_back(thread.stack);
    scheduler.RunAnother();
  }

  Thread& Add(Process& process) {
    return threads_.emplace_back(
        Thread{.process = &process, .number = threads_.size(), .alarm = alarms_.end()});
  }

  char* TakeStack() {
    if (spare_stacks_.empty()) {
      void* const block = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
      WEIR_CHECK(block != MAP_FAILED && mprotect(block, kGuardBytes, PROT_NONE) == 0);
      return static_cast<char*>(block) + kGuardBytes;
    }
    char* const stack = spare_stacks_.back();
    spare_stacks_.pop_back();
    return stack;
  }

  void MakeReady(Thread& thread) {
    if (thread.alarm != alarms_.end()) alarms_.erase(std::exchange(thread.alarm, alarms_.end()));
    if (const auto waiters = waiting_.find(std::exchange(thread.awaited, nullptr));
        waiters != waiting_.end()) {
      std::erase(waiters->second, &thread);
      if (waiters->second.empty()) waiting_.erase(waiters);
    }
    ready_.push_back(&thread);
  }

  Thread& Choose() {
    while (true) {
      WEIR_CHECK(!ready_.empty() || !alarms_.empty());
      // A switch takes a moment, so that threads which keep each other busy cannot stop time.
      now = ready_.empty() ? std::max(now + 1, alarms_.begin()->first) : now + 1;
      while (!alarms_.empty() && alarms_.begin()->first <= now) MakeReady(*alarms_.begin()->second);
      std::swap(ready_[dice.Between(0, std::ssize(ready_) - 1)], ready_.back());
      Thread& thread = *ready_.back();
      ready_.pop_back();
      if (thread.process->dead) continue;
      int64_t due = thread.process->frozen_until;
      if (lag_odds > 0 && thread.process != &observer && dice.OneIn(lag_odds)) {
        due = std::max(due, now + dice.Between(1, dice.OneIn(10) ? 500 * kMs : 10 * kMs));
      }
      if (due <= now) return thread;
      thread.alarm = alarms_.emplace(due, &thread);
    }
  }

  void RunAnother() {
    Thread& next = Choose();
    digest = (digest ^ next.number ^ (static_cast<uint64_t>(now) << 16)) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 32;
    if (&next == current_) return;
    Thread& previous = *std::exchange(current_, &next);
    StartSwitch();
    swapcontext(&previous.context, &next.context);
    FinishSwitch();
  }

  // AddressSanitizer has to be told which stack is in use. It tells in turn where that of `main`
  // is.
  void StartSwitch() const {
#ifdef __SANITIZE_ADDRESS__
    const bool is_main = current_->stack == nullptr;
    __sanitizer_start_switch_fiber(nullptr, is_main ? main_stack_ : current_->stack,
                                   is_main ? main_stack_bytes_ : kStackBytes);
#endif
  }
  void FinishSwitch() {
#ifdef __SANITIZE_ADDRESS__
    const bool left_main = main_stack_ == nullptr;
    __sanitizer_finish_switch_fiber(nullptr, left_main ? &main_stack_ : nullptr,
                                    left_main ? &main_stack_bytes_ : nullptr);
#endif
  }

  Alarms alarms_;
  std::deque<Thread> threads_;
  Thread* current_ = nullptr;
  std::vector<Thread*> ready_;
  std::unordered_map<const void*, std::vector<Thread*>> waiting_;
  std::vector<char*> spare_stacks_;
  [[maybe_unused]] const void* main_stack_ = nullptr;
  [[maybe_unused]] size_t main_stack_bytes_ = 0;
};

}  // namespace

void Seed(uint64_t seed) {
  Scheduler::Get().dice = Chance(seed);
  Scheduler::Get().digest = 0;
}

Chance& Dice() { return Scheduler::Get().dice; }
uint64_t Digest() { return Scheduler::Get().digest; }
void SetLagOdds(int odds) { Scheduler::Get().lag_odds = odds; }
int64_t Now() { return Scheduler::Get().now; }
Process& Self() { return *Scheduler::Get().current().process; }
Process& Observer() { return Scheduler::Get().observer; }

Thread* Spawn(Process& process, std::function<void()> body) {
  return Scheduler::Get().Spawn(process, std::move(body));
}

void Join(Thread* thread) {
  while (!thread->ended) Wait(thread);
}

bool Wait(const void* address, int64_t deadline) {
  return Scheduler::Get().Wait(address, deadline);
}

void WakeOne(const void* address) { Scheduler::Get().Wake(address, 1); }
void WakeAll(const void* address) { Scheduler::Get().Wake(address, SIZE_MAX); }

}  // namespace weir::sim
