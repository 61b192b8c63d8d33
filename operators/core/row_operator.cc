#include "operators/core/row_operator.h"

#include <algorithm>

#include "common/base/check.h"
#include "common/base/text.h"
#include "common/data/value_codec.h"
#include "common/graph/dialect.h"
#include "common/graph/topology.h"
#include "operators/core/failed_rows.h"

namespace weir::operators {
namespace {

// When to check whether a key has expired. The time is rounded down if that is still in the future,
// so that a key that is often emptied and refilled sets equal timers, which are deduplicated.
int64_t ExpiryCheckTime(int64_t expiry_ms, int64_t ttl_ms, int64_t now_ms) {
  const int64_t rounded_ms = expiry_ms - FloorMod(expiry_ms, ttl_ms / 2 + 1);
  return rounded_ms > now_ms ? rounded_ms : expiry_ms;
}

}  // namespace

RowOperator::RowOperator(Stored stored, Options options)
    : KeyedOperator(std::move(stored)),
      options_(options),
      gives_update_before_(!context().node().feeds_only_upserts()),
      table_(store(), memory_limit_bytes()),
      timers_{TimerQueue(StateTag::kEventTimer, store(), timer_changes_),
              TimerQueue(StateTag::kClockTimer, store(), timer_changes_)},
      results_(FromProto(context().node().schema())) {
  for (int side = 0; side < (context().node().has_join() ? 2 : 1); ++side) {
    const auto& columns = InputOf(context().node(), side).key_columns();
    keys_.emplace_back(std::vector(columns.begin(), columns.end()));
  }
}

absl::Status RowOperator::Start() {
  for (TimerQueue& timers : timers_) WEIR_RETURN_IF_ERROR(timers.Open());
  WEIR_RETURN_IF_ERROR(Open());
  // Resend the restored watermark, since downstream operators do not have it.
  if (watermark() != kMinTime) ForwardWatermark(watermark());
  return absl::OkStatus();
}

absl::Status RowOperator::Process(const Batch& batch) {
  timer_limit_bytes_ = memory_limit_bytes() / 4;
  table_.SetLimit(memory_limit_bytes() - std::min(timer_bytes(), timer_limit_bytes_));
  now_ms_ = std::max(now_ms_, context().job->clock->NowMs());
  FireTimers(kProcessingTime, now_ms_);
  if (batch.rows > 0) {
    keys_[batch.side].Load(batch);
    table_.Fail(OnBatch(batch));
  }
  uint32_t next = 0;
  for (const WatermarkAdvance& advance : batch.watermarks) {
    if (advance.watermark <= watermark()) continue;  // Possible after a restore.
    ProcessRows(batch, std::exchange(next, advance.rows), advance.rows);
    AdvanceWatermark(advance.watermark);
    FireTimers(kEventTime, advance.watermark);
    ForwardWatermark(advance.watermark);
  }
  ProcessRows(batch, next, static_cast<uint32_t>(batch.rows));
  OnBatchEnd();
  WEIR_RETURN_IF_ERROR(table_.status());
  return EmitLateRows(batch);
}

absl::Status RowOperator::Finish() {
  if (options_.drains_timers) FireTimers(kProcessingTime, kMaxTime);
  return Process({});
}

void RowOperator::ProcessRows(const Batch& batch, uint32_t begin, uint32_t end) {
  constexpr uint32_t kLookAhead = 16;
  const BatchKeys& keys = keys_[batch.side];
  for (uint32_t row = begin; row < end && !failed(); ++row) {
    if (row + kLookAhead < batch.rows) {
      Prefetch({.hash = keys.hash(row + kLookAhead)}, row + kLookAhead);
    }
    OnRow({keys.key(row), keys.hash(row), KeyGroupOfHash(keys.hash(row))}, batch, row);
    BoundTimers();
  }
}

// A timer's owner is encoded like a state key, with the purpose in place of the tag.
void RowOperator::SetTimer(const StateKey& key, Timer timer) {
  timer_owner_.Clear();
  state::AppendStatePrefix(key.group, static_cast<StateTag>(timer.purpose), timer_owner_);
  timer_owner_.Append(key.bytes);
  timers_[timer.domain].Add(timer.time, timer_owner_.view());
}

void RowOperator::FireTimers(TimeDomain domain, int64_t until) {
  TimerQueue& queue = timers_[domain];
  while (queue.head() != nullptr && queue.head()->time <= until && !failed()) {
    if (context().job->stopping) return table_.Fail(absl::CancelledError("the task is stopping"));
    const absl::StatusOr<TimerQueue::Timer> timer = queue.Pop();
    if (!timer.ok()) return table_.Fail(timer.status());
    const std::string_view bytes = std::string_view(timer->owner).substr(state::kStatePrefixBytes);
    const StateKey key{bytes, HashBytes(bytes), state::KeyGroupOfStateKey(timer->owner)};
    const auto purpose = static_cast<uint8_t>(state::TagOfStateKey(timer->owner));
    if (purpose != kExpiry) {
      OnTimer(key, {domain, timer->time, purpose});
    } else if (timer->time <= now_ms_) {
      Expire(key);
    }
    BoundTimers();
  }
}

// A key has one expiry timer. If the TTL was renewed when it fires, Expire sets it again.
void RowOperator::RenewUntil(const StateKey& key, StateRecord& head, int64_t expiry_ms) {
  if (std::exchange(head.Edit<int64_t>(), expiry_ms) == 0) {
    SetTimer(key, {kProcessingTime, ExpiryCheckTime(expiry_ms, ttl_ms(), now_ms_), kExpiry});
  }
}

void RowOperator::Expire(const StateKey& key) {
  StateRecord head = table_.Find(key, kHead);
  const auto expiry_ms = head.Read<int64_t>();
  if (expiry_ms == 0) return;
  if (ttl_ms() == 0) {
    head.Edit<int64_t>() = 0;  // The job had a TTL when this was stored.
  } else if (expiry_ms > now_ms_) {
    SetTimer(key, {kProcessingTime, ExpiryCheckTime(expiry_ms, ttl_ms(), now_ms_), kExpiry});
  } else {
    OnExpiry(key, head);
    head.Clear();
  }
}

size_t RowOperator::timer_bytes() const {
  return timers_[kEventTime].memory_bytes() + timers_[kProcessingTime].memory_bytes() +
         timer_changes_.memory_bytes();
}

void RowOperator::BoundTimers() {
  if (timer_bytes() <= timer_limit_bytes_) return;
  for (TimerQueue& timers : timers_) timers.WriteBack();
  table_.Fail(store().Write(std::exchange(timer_changes_, {})));
  for (TimerQueue& timers : timers_) timers.Shrink(timer_limit_bytes_ / 4);
}

absl::Status RowOperator::WriteBack() {
  WEIR_CHECK(results_.size() == 0);  // These rows would be emitted after the barrier.
  for (TimerQueue& timers : timers_) timers.WriteBack();
  table_.WriteBack(std::exchange(timer_changes_, {}));
  return table_.status();
}

std::string_view RowOperator::Encoded(const Batch& batch, uint32_t row) {
  encoded_.Clear();
  EncodeRow(batch.columns, row, encoded_);
  return encoded_.view();
}

void RowOperator::EndResult(RowKind kind, std::string_view encoded) {
  ByteReader in(encoded);
  for (Column& column : results_.columns()) {
    if (in.done()) break;
    DecodeValue(in, column);
  }
  results_.EndRow(kind);
  if (kind != RowKind::kUpdateBefore && results_.full()) Emit(results_.Take());
}

void RowOperator::Emit(const Batch& batch) {
  if (!failed()) table_.Fail(context().output->Emit(batch));
}

void RowOperator::CountUnmatched(std::string_view encoded, int side) {
  counts().set_unmatched(counts().unmatched() + 1);
  if (!first_unmatched_.empty()) return;
  const Schema schema = SchemaOf(context().job->graph, InputOf(context().node(), side));
  std::vector<Column> columns = MakeColumns(schema);
  DecodeRow(encoded, columns);
  const std::string row = SpellRow(schema, Batch::Of(std::move(columns), 1), 0);
  first_unmatched_ = fmt::format(
      "A retraction found no row at {}, so results may be incomplete: {}. The row came before this "
      "state began, or has outlived {}.",
      Printable(context().node().name()), Excerpt(row, 200),
      IsScript(context().job->graph) ? "'table.exec.state.ttl'" : "its STATE_TTL");
}

void RowOperator::Report(proto::NodeReport& report) const {
  KeyedOperator::Report(report);
  if (!first_unmatched_.empty()) report.add_warnings(first_unmatched_);
  report.set_state_memory_bytes(static_cast<int64_t>(table_.memory_bytes() + timer_bytes()));
}

}  // namespace weir::operators
