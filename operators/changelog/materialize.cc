#include <algorithm>
#include <string>
#include <utility>

#include <absl/container/btree_map.h>

#include "operators/changelog/changelog_operators.h"
#include "operators/core/row_operator.h"

namespace weir::operators {
namespace {

// Keeps each key's unretracted rows in a list, in order of arrival, and emits the latest.
//
// Upstream operators send an update as a retraction and an insert. These may come in different
// batches or from different subtasks, but no barrier separates them. So a key's DELETE is delayed
// until the next barrier, or for one to two seconds, and an insert in that time turns it into an
// update.
class MaterializeOperator final : public RowOperator {
 public:
  MaterializeOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.materialize().ttl_ms()}),
        has_upserts_(node.materialize().has_upserts()),
        retracts_(node.materialize().retracts()) {}

  int64_t next_timer_ms() const override {
    return std::min(RowOperator::next_timer_ms(), is_waiting() ? next_step_ms_ : kMaxTime);
  }

  absl::Status BeforeBarrier() override {
    while (is_waiting()) Step();
    RowOperator::OnBatchEnd();
    return table().status();
  }

  absl::Status Finish() override {
    WEIR_RETURN_IF_ERROR(RowOperator::Finish());
    return BeforeBarrier();
  }

 private:
  enum Space : uint16_t { kRows = 1, kIndex };

  using Deletions = absl::btree_map<std::string, std::string>;  // From a key to its last row.

  static constexpr int64_t kStepMs = 1000;
  static constexpr size_t kMaxBytesOfAStep = 4 << 20;

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const RowKind kind = batch.kind(row);
    const std::string_view encoded = Encoded(batch, row);
    if (has_upserts_) {
      if (kind == RowKind::kDelete) Delete(key, encoded);
      if (!Retracts(kind)) Upsert(key, kind, encoded);
      return;
    }
    SortedMap rows(table(), key, kRows);
    ValueIndex index(table(), key, kIndex);
    if (!Retracts(kind)) {
      if (retracts_ && !rows.empty()) EndResult(RowKind::kUpdateBefore, rows.Last().value());
      Upsert(key, rows.empty() ? RowKind::kInsert : RowKind::kUpdateAfter, encoded);
      index.Add(SortableNumber(rows.Append({}, encoded)).view(), encoded);
    } else if (index.Take(rows, encoded, arrival_)) {
      rows.Erase(arrival_.view());
      if (const auto latest = rows.Last(); !latest) {
        Delete(key, encoded);
      } else if (latest.key() < arrival_.view()) {
        if (retracts_) EndResult(RowKind::kUpdateBefore, encoded);
        EndResult(RowKind::kUpdateAfter, latest.value());
      }
    } else {
      // The sink may have the row from before this operator, or from before its state expired.
      if (retracts_) EndResult(kind, encoded);
      return CountUnmatched(encoded);
    }
    RenewTtl(key);
  }

  void Upsert(const StateKey& key, RowKind kind, std::string_view row) {
    const absl::string_view bytes(key.bytes.data(), key.bytes.size());
    const bool was_deleted = newer_.erase(bytes) + older_.erase(bytes) > 0;
    EndResult(was_deleted ? RowKind::kUpdateAfter : kind, row);
  }

  void Delete(const StateKey& key, std::string_view row) {
    if (retracts_) return EndResult(RowKind::kDelete, row);
    if (!is_waiting()) next_step_ms_ = now_ms() + kStepMs;
    newer_[std::string(key.bytes)] = row;
    newer_bytes_ += sizeof(Deletions::value_type) + key.bytes.size() + row.size();
  }

  bool is_waiting() const { return !newer_.empty() || !older_.empty(); }

  void OnBatchEnd() override {
    if (now_ms() >= next_step_ms_ || newer_bytes_ > kMaxBytesOfAStep) Step();
    RowOperator::OnBatchEnd();
  }

  // Emits the older deletions, and makes the newer ones the older.
  void Step() {
    for (const auto& [key, row] : older_) EndResult(RowKind::kDelete, row);
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
    next_step_ms_ = now_ms() + kStepMs;
  }

  void OnExpiry(const StateKey& key, StateRecord& /*head*/) override {
    SortedMap(table(), key, kRows).Clear();
    ValueIndex(table(), key, kIndex).Clear();
  }

  const bool has_upserts_;
  const bool retracts_;
  ByteBuffer arrival_;

  Deletions newer_;
  Deletions older_;
  size_t newer_bytes_ = 0;  // Counting those that were replaced.
  int64_t next_step_ms_ = kMaxTime;
};

}  // namespace

OpenedOperator OpenMaterialize(const OperatorContext& context) {
  return RowOperator::Create<MaterializeOperator>(context);
}

}  // namespace weir::operators
