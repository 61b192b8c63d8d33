#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "operators/core/keyed_operator.h"
#include "operators/core/result_rows.h"
#include "state/state_table.h"
#include "state/timer_queue.h"

namespace weir::operators {

// A keyed operator that reacts to one row or timer at a time, like Flink's KeyedProcessFunction.
// It is keyed by its inputs' key columns, and keeps its state in a StateTable.
//
// The hooks return nothing. A failure, of the store, the output or a hook, is kept in the table:
// after it no result goes out and no hook is called, and a hook's own long loops end by failed().
class RowOperator : public KeyedOperator {
 public:
  // Makes a `Derived` from its node and Stored, restores its timers and opens it.
  template <typename Derived>
  static absl::StatusOr<std::unique_ptr<Operator>> Create(const OperatorContext& context) {
    WEIR_ASSIGN_OR_RETURN(Stored stored, Stored::Open(context));
    std::unique_ptr<RowOperator> made =
        std::make_unique<Derived>(context.node(), std::move(stored));
    WEIR_RETURN_IF_ERROR(made->Start());
    return made;
  }

  absl::Status Process(const Batch& batch) final;
  int64_t next_alarm_ms() const override { return timers_[kClock].next_time(); }
  absl::Status OnClock() final { return Process({}); }
  absl::Status Finish() override;
  void Report(proto::NodeReport& report) const override;

 protected:
  enum TimeDomain : uint8_t { kEventTime, kClock };

  // A timer rings once the watermark or the clock has reached its time, the earliest first. It
  // cannot be cancelled, and one that is set twice may ring twice.
  struct Timer {
    TimeDomain domain = kEventTime;
    int64_t time = 0;
    uint8_t purpose = 0;  // The operator's own, except for kExpiry.
  };

  struct Options {
    int64_t ttl_ms = 0;          // For Renew.
    bool goes_by_clock = false;  // Its clock timers all ring when the input ends.
  };

  // The record in which a key keeps what it has only one of. It starts with an int64_t for Renew.
  static constexpr state::RecordId kHead = {};

  RowOperator(Stored stored, Options options);

  virtual absl::Status Open() { return absl::OkStatus(); }

  // Works out what can be for all rows at once. `batch` has some, and lives until OnBatchEnd.
  virtual absl::Status OnBatch(const Batch& /*batch*/) { return absl::OkStatus(); }

  // Fetches the records that OnRow will soon want. Only the key's hash is set.
  virtual void Prefetch(const state::StateKey& key, uint32_t /*row*/) {
    table_.Prefetch(key, kHead);
  }
  virtual void OnRow(const state::StateKey& key, const Batch& batch, uint32_t row) = 0;
  virtual void OnTimer(const state::StateKey& /*key*/, Timer /*timer*/) {}

  // The key's time to live is over. Its head is cleared after this.
  virtual void OnExpiry(const state::StateKey& /*key*/, state::StateRecord& /*head*/) {}

  // For an operator that does not build its results in results(): the watermark has risen, and the
  // timers below it have rung; all results are to go out, and all records to be let go.
  virtual void PassWatermark(int64_t watermark) { results_.Raise(watermark); }
  virtual void OnBatchEnd() { Emit(results_.Take()); }

  // Of the batch at hand, which came along `side`.
  const BatchKeys& keys(int side = 0) const { return keys_[side]; }

  state::StateTable& table() { return table_; }
  bool failed() const { return !table_.status().ok(); }
  int64_t ttl_ms() const { return options_.ttl_ms; }

  // False if all that get the results pass over a kUpdateBefore.
  bool gives_update_before() const { return gives_update_before_; }

  // The time of day. It stands still during a batch, and never goes back.
  int64_t now_ms() const { return now_ms_; }

  void SetTimer(const state::StateKey& key, Timer timer);

  // Notes that the key's state was written, so that it lives for ttl_ms() from now.
  void Renew(const state::StateKey& key, state::StateRecord& head) {
    if (ttl_ms() > 0) RenewUntil(key, head, SaturatingAdd(now_ms_, ttl_ms()));
  }

  // The row as EncodeRow has it, until the next call.
  std::string_view Encoded(const Batch& batch, uint32_t row);

  // Completes a result, whose first columns are in `encoded`. Any others have been appended to.
  ResultRows& results() { return results_; }
  void EndResult(RowKind kind, std::string_view encoded);

  void Emit(const Batch& batch);

  // Counts a retraction that found no row, and warns of the first. The planner sees to it that this
  // happens only where state has expired, or began after the row came.
  void NoteUnmatched(std::string_view encoded, int side = 0);

 private:
  static constexpr uint8_t kExpiry = 255;

  absl::Status Start();
  absl::Status WriteBack() final;
  void TakeRows(const Batch& batch, uint32_t begin, uint32_t end);
  void RingTimers(TimeDomain domain, int64_t until);
  void RenewUntil(const state::StateKey& key, state::StateRecord& head, int64_t expiry_ms);
  void Expire(const state::StateKey& key);
  size_t timer_bytes() const;
  void BoundTimers();

  const Options options_;
  const bool gives_update_before_;
  std::vector<BatchKeys> keys_;  // By side.
  state::StateTable table_;
  state::ChangeSet timer_changes_;
  std::array<state::TimerQueue, 2> timers_;
  size_t timer_limit_bytes_ = 0;
  ResultRows results_;
  int64_t now_ms_ = kMinTime;
  ByteBuffer encoded_;
  ByteBuffer timer_owner_;
  std::string first_unmatched_;
};

}  // namespace weir::operators
