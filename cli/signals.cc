#include "cli/signals.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace weir::cli {
namespace {

// Programs such as `timeout` signal their child and then its process group. Count that as one
// signal.
constexpr int64_t kRepeatedSignalMs = 100;

std::atomic<int64_t> signalled_at_ms = 0;
sem_t wakeup;  // Posting a semaphore is async-signal-safe.

void OnSignal(int number) {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ms = now.tv_sec * 1'000 + now.tv_nsec / 1'000'000;
  if (int64_t first_ms = 0; signalled_at_ms.compare_exchange_strong(first_ms, now_ms)) {
    sem_post(&wakeup);
  } else if (now_ms - first_ms > kRepeatedSignalMs) {
    _exit(128 + number);
  }
}

}  // namespace

void CatchStopSignals() {
  sem_init(&wakeup, 0, 0);
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

bool StopWasSignalled() { return signalled_at_ms != 0; }

void WaitForStopSignal() {
  while (!StopWasSignalled()) sem_wait(&wakeup);
}

}  // namespace weir::cli
