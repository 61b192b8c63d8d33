#pragma once

#include <cstdint>
#include <utility>

#include "common/time/clock.h"

namespace weir::taskmanager {

// Splits a thread's time among counters. Charges nest, and time goes only to the innermost one, so
// an operator's busy time excludes that of the operators that it calls.
class Stopwatch {
 public:
  // Adds time to `account_us` until it is destroyed.
  class Charge {
   public:
    Charge(Stopwatch& stopwatch, int64_t& account_us)
        : stopwatch_(stopwatch), outer_(stopwatch.Switch(&account_us)) {}
    ~Charge() { stopwatch_.Switch(outer_); }
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;

   private:
    Stopwatch& stopwatch_;
    int64_t* const outer_;
  };

  explicit Stopwatch(const Clock& clock) : clock_(clock) {}

  // Adds the time so far to the current counter.
  void Flush() { Switch(account_us_); }

 private:
  int64_t* Switch(int64_t* account_us) {
    const int64_t now_us = clock_.SteadyUs();
    if (account_us_ != nullptr) *account_us_ += now_us - since_us_;
    since_us_ = now_us;
    return std::exchange(account_us_, account_us);
  }

  const Clock& clock_;
  int64_t* account_us_ = nullptr;
  int64_t since_us_ = 0;
};

}  // namespace weir::taskmanager
