#pragma once

#include <cstdint>
#include <utility>

#include "common/time/clock.h"

namespace weir::taskmanager {

// Books each moment of a thread's time to one account: the innermost that is being charged.
class Stopwatch {
 public:
  // Charges `account_us` while it lives.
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

  // Brings the account being charged up to date.
  void Settle() { Switch(account_us_); }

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
