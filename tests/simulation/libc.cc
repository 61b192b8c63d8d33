// Takes the place of the C and C++ libraries' threads, locks, clocks and entropy, for Weir and for
// every library in the process, RocksDB among them.

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones.

#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <future>
#include <utility>

#include "tests/simulation/scheduler.h"

namespace weir::sim {
namespace {

constexpr int64_t kEpoch = 1'767'225'600 * kSecond;  // 2026-01-01.

// How far `clock` is ahead of the scheduler's time.
int64_t LeadOf(clockid_t clock) {
  const bool time_of_day = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  return time_of_day ? kEpoch + Self().clock_skew : 0;
}

int64_t MicrosecondsIn(const timespec& span) {
  if (span.tv_sec >= kNever / kSecond / 2) return kNever / 2;
  return span.tv_sec * kSecond + (span.tv_nsec + 999) / 1000;
}

// The values of a mutex's lock word.
enum : int { kFree, kHeld, kContended };

bool WaitOn(pthread_cond_t* condition, pthread_mutex_t* mutex, int64_t deadline) {
  pthread_mutex_unlock(mutex);
  const bool woken = Wait(condition, deadline);
  pthread_mutex_lock(mutex);
  return woken;
}

bool WaitWhile(unsigned* word, unsigned value, bool has_timeout, clockid_t clock, timespec until) {
  if (*word != value) return true;
  return Wait(word, has_timeout ? MicrosecondsIn(until) - LeadOf(clock) : kNever);
}

}  // namespace

extern "C" {

int pthread_create(pthread_t* handle, const pthread_attr_t* /*attributes*/, void* (*body)(void*),
                   void* argument) {
  *handle = reinterpret_cast<pthread_t>(Spawn(Self(), [body, argument] { body(argument); }));
  return 0;
}

int pthread_join(pthread_t handle, void** /*result*/) {
  Join(reinterpret_cast<Thread*>(handle));  // NOLINT(performance-no-int-to-ptr)
  return 0;
}

int pthread_detach(pthread_t /*handle*/) { return 0; }
int pthread_setname_np(pthread_t /*handle*/, const char* /*name*/) { return 0; }

int pthread_mutex_trylock(pthread_mutex_t* mutex) {
  if (mutex->__data.__lock != kFree) return EBUSY;
  mutex->__data.__lock = kHeld;
  return 0;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  while (pthread_mutex_trylock(mutex) != 0) {
    mutex->__data.__lock = kContended;
    Wait(mutex);
  }
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  if (std::exchange(mutex->__data.__lock, kFree) == kContended) WakeAll(mutex);
  return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  WaitOn(condition, mutex, kNever);
  return 0;
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* until) {
  return WaitOn(condition, mutex, MicrosecondsIn(*until) - LeadOf(clock)) ? 0 : ETIMEDOUT;
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* until) {
  return pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, until);
}

int pthread_cond_signal(pthread_cond_t* condition) {
  WakeOne(condition);
  return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) {
  WakeAll(condition);
  return 0;
}

int nanosleep(const timespec* span, timespec* /*left*/) {
  Sleep(MicrosecondsIn(*span));
  return 0;
}

int usleep(useconds_t span) {
  Sleep(span);
  return 0;
}

int clock_gettime(clockid_t clock, timespec* time) {
  const int64_t now = Now() + LeadOf(clock);
  *time = {.tv_sec = now / kSecond, .tv_nsec = now % kSecond * 1000};
  return 0;
}

int gettimeofday(timeval* time, void* /*zone*/) {
  const int64_t now = Now() + LeadOf(CLOCK_REALTIME);
  *time = {.tv_sec = now / kSecond, .tv_usec = now % kSecond};
  return 0;
}

time_t time(time_t* copy) {
  const time_t now = (Now() + LeadOf(CLOCK_REALTIME)) / kSecond;
  if (copy != nullptr) *copy = now;
  return now;
}

int getentropy(void* buffer, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    static_cast<unsigned char*>(buffer)[i] = static_cast<unsigned char>(Dice().Between(0, 255));
  }
  return 0;
}

}  // extern "C"
}  // namespace weir::sim

// What libstdc++'s futures wait with.
using Futex = std::__atomic_futex_unsigned_base;

bool Futex::_M_futex_wait_until(unsigned* word, unsigned value, bool has_timeout,
                                std::chrono::seconds seconds, std::chrono::nanoseconds rest) {
  return weir::sim::WaitWhile(word, value, has_timeout, CLOCK_REALTIME,
                              {seconds.count(), rest.count()});
}

bool Futex::_M_futex_wait_until_steady(unsigned* word, unsigned value, bool has_timeout,
                                       std::chrono::seconds seconds,
                                       std::chrono::nanoseconds rest) {
  return weir::sim::WaitWhile(word, value, has_timeout, CLOCK_MONOTONIC,
                              {seconds.count(), rest.count()});
}

void Futex::_M_futex_notify_all(unsigned* word) { weir::sim::WakeAll(word); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
