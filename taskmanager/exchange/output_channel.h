#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

#include "common/base/check.h"
#include "taskmanager/exchange/event.h"

namespace weir::taskmanager {

// The sending end of a channel. It tracks the credit that the receiver has granted.
//
// Send never blocks. A task reads no new input while any channel is out of credit. The output of
// the batch in progress may exceed the credit, so that the task can finish that batch and return to
// its mailbox.
class OutputChannel {
 public:
  // Neither may block.
  using Transmit = std::function<void(Event)>;
  using Wake = std::function<void()>;

  OutputChannel(Transmit transmit, Wake wake)
      : transmit_(std::move(transmit)), wake_(std::move(wake)) {}

  // Any thread may call this. Only the sending task's thread may call the other methods.
  void OnCredit(Credit credit) {
    WEIR_CHECK(credit.limit_rows > limit_rows_ && credit.window_rows > 0);
    window_rows_ = credit.window_rows;
    limit_rows_ = credit.limit_rows;
    wake_();
  }

  int64_t window_rows() const { return window_rows_; }
  bool has_credit() const { return sent_rows_ < limit_rows_; }

  // True once the credit is exceeded by a whole window. The task must then wait, to bound memory.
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
