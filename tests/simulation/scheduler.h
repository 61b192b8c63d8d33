// Threads, processes and time for a whole cluster, all on one real thread.
//
// A simulated thread runs until it waits, and then the seed decides which runs next. Time moves
// only when none can run. libc.cc puts the standard library's threads, locks and clocks on top of
// this, so the code under test is the code that ships.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>

#include "common/testing/chance.h"

namespace weir::sim {

inline constexpr int64_t kMs = 1000;  // All spans and instants here are in microseconds.
inline constexpr int64_t kSecond = 1000 * kMs;
inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// What is killed or frozen as one. The threads of a killed process never run again, so nothing of
// it is destroyed, flushed or closed. It must outlive them.
struct Process {
  std::string name;
  bool dead = false;
  int64_t frozen_until = 0;
  int64_t clock_skew = 0;  // Of the time of day.
};

struct Thread;

// Starts the random choices and the digest anew.
void Seed(uint64_t seed);
Chance& Dice();

// A hash of which thread has run when. Two runs with equal digests took the same course.
uint64_t Digest();

// From now on a thread that wakes is slow to run, about once in `odds` times. Zero: never.
void SetLagOdds(int odds);

int64_t Now();

// The process of the calling thread. That of `main` is the observer, to which nothing ever happens.
Process& Self();
Process& Observer();

Thread* Spawn(Process& process, std::function<void()> body);
void Join(Thread* thread);

// Waits until somebody wakes `address`, or else until `deadline`, and then returns false.
bool Wait(const void* address, int64_t deadline = kNever);
void WakeOne(const void* address);
void WakeAll(const void* address);

inline void Sleep(int64_t span) { Wait(nullptr, Now() + span); }

}  // namespace weir::sim
