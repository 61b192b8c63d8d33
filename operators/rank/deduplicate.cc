// The first or the last row of each key.
#include <utility>
#include <vector>

#include "common/data/key_table.h"
#include "operators/core/row_operator.h"
#include "operators/rank/rank_operators.h"

namespace weir::operators {
namespace {

// Keeps the latest row of each key, and retracts it when another comes.
class LastRowOperator final : public RowOperator {
 public:
  LastRowOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.deduplicate().ttl_ms()}),
        by_event_time_(node.deduplicate().by_event_time()),
        skips_(node.deduplicate().skips_superseded_rows()) {}

 private:
  // The row follows it.
  struct Head {
    int64_t expiry_ms;
    int64_t time;
  };

  absl::Status OnBatch(const Batch& batch) override {
    if (!skips_) return absl::OkStatus();
    KeyTable batch_keys;
    batch_keys.Reserve(batch.rows);
    RowList latest;  // By key.
    outdated_.assign(batch.rows, 0);
    for (uint32_t row = 0; row < batch.rows; ++row) {
      const auto [key, is_new] =
          batch_keys.Insert(keys().key(row), KeyTable::HashOf(keys().hash(row)));
      if (is_new) {
        latest.push_back(row);
      } else {
        const bool older = TimeOf(batch, row) < TimeOf(batch, latest[key]);
        outdated_[older ? row : std::exchange(latest[key], row)] = 1;
      }
    }
    return absl::OkStatus();
  }

  int64_t TimeOf(const Batch& batch, uint32_t row) const {
    return by_event_time_ ? batch.times->Int(row) : 0;
  }

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    if (skips_ && outdated_[row] != 0) return;
    const std::string_view encoded = Encoded(batch, row);
    StateRecord head = table().Open(key, kHead, sizeof(Head) + encoded.size());
    const int64_t time = TimeOf(batch, row);
    if (head.empty()) {
      EndResult(RowKind::kInsert, encoded);
    } else {
      if (time < head.Read<Head>().time) return;
      if (!by_event_time_ && ttl_ms() == 0 && encoded == head.Tail<Head>()) return;
      if (gives_update_before()) EndResult(RowKind::kUpdateBefore, head.Tail<Head>());
      EndResult(RowKind::kUpdateAfter, encoded);
    }
    head.SetTail<Head>(encoded);
    head.Edit<Head>().time = time;
    RenewTtl(key, head);
  }

  const bool by_event_time_;
  const bool skips_;               // See Deduplicate.skips_superseded_rows.
  std::vector<uint8_t> outdated_;  // By row of the batch at hand.
};

// A key has a head record once its row has been emitted. In event time, the earliest row so far
// waits in a second record, which has no TTL.
class FirstRowOperator final : public RowOperator {
 public:
  FirstRowOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.deduplicate().ttl_ms()}),
        by_event_time_(node.deduplicate().by_event_time()) {}

 private:
  static constexpr state::RecordId kWaiting = {.space = 1};  // A time, and the row as its tail.

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const int64_t time = by_event_time_ ? batch.times->Int(row) : 0;
    if (by_event_time_ && time < WatermarkOf(key.group)) return MarkLate(row);
    if (!table().Find(key, kHead).empty()) return;
    const std::string_view encoded = Encoded(batch, row);
    if (!by_event_time_) return EmitRow(key, encoded);

    StateRecord waiting = table().Open(key, kWaiting, sizeof time + encoded.size());
    if (!waiting.empty() && waiting.Read<int64_t>() <= time) return;
    waiting.SetTail<int64_t>(encoded);
    waiting.Edit<int64_t>() = time;
    SetTimer(key, {kEventTime, time});
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    StateRecord waiting = table().Find(key, kWaiting);
    if (waiting.empty() || waiting.Read<int64_t>() != timer.time) return;
    EmitRow(key, waiting.Tail<int64_t>());
    waiting.Clear();
  }

  void EmitRow(const StateKey& key, std::string_view row) {
    EndResult(RowKind::kInsert, row);
    StateRecord head = table().Open(key, kHead, sizeof(int64_t));
    head.Edit<int64_t>();
    RenewTtl(key, head);
  }

  const bool by_event_time_;
};

}  // namespace

OpenedOperator OpenDeduplicate(const OperatorContext& context) {
  return context.node().deduplicate().keep_last() ? RowOperator::Create<LastRowOperator>(context)
                                                  : RowOperator::Create<FirstRowOperator>(context);
}

}  // namespace weir::operators
