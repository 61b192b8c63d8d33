#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// The sending end of a channel, which keeps count of its credit.
//
// Sending never waits. A task takes no new input while a channel is out of credit, but what one
// input batch causes may overdraw it, so that the task gets back to its mailbox.
class OutputChannel {
 public:
  // Neither may block.
  using Transmit = std::function<void(Event)>;
  using Wake = std::function<void()>;

  OutputChannel(Transmit transmit, Wake wake)
      : transmit_(std::move(transmit)), wake_(std::move(wake)) {}

  // From any thread. The rest is for the sending task's.
  void OnCredit(Credit credit) {
    window_rows_ = credit.window_rows;
    limit_rows_ = credit.limit_rows;
    wake_();
  }

  int64_t window_rows() const { return window_rows_; }
  bool has_credit() const { return sent_rows_ < limit_rows_; }

  // True once the overdraft is a whole window. The task must then wait, or memory has no bound.
  bool exhausted() const { return sent_rows_ >= limit_rows_ + window_rows_; }

  void Send(Event event) {
    if (const auto* batch = std::get_if<Batch>(&event)) sent_rows_ += Credit::CostOf(*batch);
    transmit_(std::move(event));
  }

 private:
  const Transmit transmit_;
  const Wake wake_;
  int64_t sent_rows_ = 0;
  std::atomic<int64_t> limit_rows_ = Credit().limit_rows;
  std::atomic<int64_t> window_rows_ = Credit().window_rows;
};

}  // namespace weir::taskmanager
