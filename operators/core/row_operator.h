#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "operators/core/keyed_operator.h"
#include "operators/core/result_rows.h"

namespace weir::operators {

// A keyed operator that reacts to one row or timer at a time, like Flink's KeyedProcessFunction.
// It is keyed by its inputs' key columns, and keeps its state in a StateTable.
//
// The hooks return nothing. Any failure is recorded in the table. After it, nothing is emitted and
// no hook is called. A hook with a long loop should check failed().
class RowOperator : public KeyedOperator {
 public:
  absl::Status Process(const Batch& batch) final;
  int64_t next_timer_ms() const override { return timers_[kProcessingTime].next_time(); }
  absl::Status OnClock() final { return Process({}); }
  absl::Status Finish() override;
  void Report(proto::NodeReport& report) const override;

 protected:
  // Timers fire in time order, once the watermark or the clock reaches them. A timer cannot be
  // deleted, and may fire twice if it is set twice.
  struct Timer {
    TimeDomain domain = kEventTime;
    int64_t time = 0;
    uint8_t purpose = 0;  // Free for the subclass to use, except for kExpiry.
  };

  struct Options {
    int64_t ttl_ms = 0;          // For RenewTtl.
    bool drains_timers = false;  // Fire all processing-time timers at the end of input.
  };

  // A key's main record, its "head". It starts with the int64_t expiry time that RenewTtl sets.
  static constexpr state::RecordId kHead = {};

  RowOperator(Stored stored, Options options);

  virtual absl::Status Open() { return absl::OkStatus(); }

  // For work on whole columns. `batch` is not empty, and lives until OnBatchEnd.
  virtual absl::Status OnBatch(const Batch& /*batch*/) { return absl::OkStatus(); }

  // Fetches the records that OnRow will soon want. Only the key's hash is set.
  virtual void Prefetch(const StateKey& key, uint32_t /*row*/) { table_.Prefetch(key, kHead); }
  virtual void OnRow(const StateKey& key, const Batch& batch, uint32_t row) = 0;
  virtual void OnTimer(const StateKey& /*key*/, Timer /*timer*/) {}

  // The key's TTL has expired. Its head is cleared after this call.
  virtual void OnExpiry(const StateKey& /*key*/, StateRecord& /*head*/) {}

  // Override these if results are not built in results(). ForwardWatermark follows the timers that
  // the watermark fired. OnBatchEnd must emit all results and unpin all records, because a barrier
  // may come next.
  virtual void ForwardWatermark(int64_t watermark) { results_.AddWatermark(watermark); }
  virtual void OnBatchEnd() { Emit(results_.Take()); }

  // The keys of the current batch, which came from input `side`.
  const BatchKeys& keys(int side = 0) const { return keys_[side]; }

  StateTable& table() { return table_; }
  bool failed() const { return !table_.status().ok(); }
  int64_t ttl_ms() const { return options_.ttl_ms; }

  // False if no consumer needs UPDATE_BEFORE rows.
  bool gives_update_before() const { return gives_update_before_; }

  // Processing time. It is constant during a batch, and never decreases.
  int64_t now_ms() const { return now_ms_; }

  void SetTimer(const StateKey& key, Timer timer);

  // Keeps the key's state alive for ttl_ms() from now.
  void RenewTtl(const StateKey& key, StateRecord& head) {
    if (ttl_ms() > 0) RenewUntil(key, head, SaturatingAdd(now_ms_, ttl_ms()));
  }

  // The same, for an operator that keeps nothing else in the head record.
  void RenewTtl(const StateKey& key) {
    if (ttl_ms() == 0) return;
    StateRecord head = table_.Open(key, kHead, sizeof(int64_t));
    RenewTtl(key, head);
  }

  // The row's EncodeRow bytes, valid until the next call.
  std::string_view Encoded(const Batch& batch, uint32_t row);

  // EndResult completes a row. `encoded` has its first columns; append any others beforehand.
  ResultRows& results() { return results_; }
  void EndResult(RowKind kind, std::string_view encoded);

  void Emit(const Batch& batch);

  // Counts a retraction that matched no row, and warns about the first. The planner ensures that
  // this happens only if state has expired, or was added after the row arrived.
  void CountUnmatched(std::string_view encoded, int side = 0);

 private:
  static constexpr uint8_t kExpiry = 255;

  absl::Status Start() final;
  absl::Status WriteBack() final;
  void ProcessRows(const Batch& batch, uint32_t begin, uint32_t end);
  void FireTimers(TimeDomain domain, int64_t until);
  void RenewUntil(const StateKey& key, StateRecord& head, int64_t expiry_ms);
  void Expire(const StateKey& key);
  size_t timer_bytes() const;
  void BoundTimers();

  const Options options_;
  const bool gives_update_before_;
  std::vector<BatchKeys> keys_;  // By side.
  StateTable table_;
  ChangeSet timer_changes_;
  std::array<TimerQueue, 2> timers_;
  size_t timer_limit_bytes_ = 0;
  ResultRows results_;
  int64_t now_ms_ = kMinTime;
  ByteBuffer encoded_;
  ByteBuffer timer_owner_;
  std::string first_unmatched_;
};

}  // namespace weir::operators
