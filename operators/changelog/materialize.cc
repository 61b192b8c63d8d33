#include <algorithm>
#include <string>
#include <utility>

#include <absl/container/btree_map.h>

#include "operators/changelog/changelog_operators.h"
#include "operators/core/row_operator.h"
#include "state/sorted_map.h"
#include "state/value_index.h"

namespace weir::operators {
namespace {

// Keeps a key's living rows in a list, in order of arrival.
//
// Joins, ranks and groups pass an update on as a retraction and then an insert, which may come in
// different batches and from different subtasks, but never on both sides of a barrier. So the
// deletion of a key waits until the next barrier, or for one to two seconds, and a row that comes
// meanwhile takes its place.
class MaterializeOperator final : public RowOperator {
 public:
  MaterializeOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.materialize().ttl_ms()}),
        has_upserts_(node.materialize().has_upserts()),
        retracts_(node.materialize().retracts()) {}

  int64_t next_alarm_ms() const override {
    return std::min(RowOperator::next_alarm_ms(), is_waiting() ? next_step_ms_ : kMaxTime);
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
  static constexpr size_t kMostBytesOfAStep = 4 << 20;

  void OnRow(const state::StateKey& key, const Batch& batch, uint32_t row) override {
    const RowKind kind = batch.kind(row);
    const std::string_view encoded = Encoded(batch, row);
    if (has_upserts_) {
      if (kind == RowKind::kDelete) Delete(key, encoded);
      if (!Retracts(kind)) Upsert(key, kind, encoded);
      return;
    }
    state::SortedMap rows(table(), key, kRows);
    state::ValueIndex index(table(), key, kIndex);
    if (!Retracts(kind)) {
      if (retracts_ && !rows.empty()) EndResult(RowKind::kUpdateBefore, rows.Last().value());
      Upsert(key, rows.empty() ? RowKind::kInsert : RowKind::kUpdateAfter, encoded);
      index.Add(state::SortableNumber(rows.Append({}, encoded)).view(), encoded);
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
      return NoteUnmatched(encoded);
    }
    if (ttl_ms() == 0) return;
    state::StateRecord head = table().Open(key, kHead, sizeof(int64_t));
    Renew(key, head);
  }

  void Upsert(const state::StateKey& key, RowKind kind, std::string_view row) {
    const absl::string_view bytes(key.bytes.data(), key.bytes.size());
    const bool was_deleted = newer_.erase(bytes) + older_.erase(bytes) > 0;
    EndResult(was_deleted ? RowKind::kUpdateAfter : kind, row);
  }

  void Delete(const state::StateKey& key, std::string_view row) {
    if (retracts_) return EndResult(RowKind::kDelete, row);
    if (!is_waiting()) next_step_ms_ = now_ms() + kStepMs;
    newer_[std::string(key.bytes)] = row;
    newer_bytes_ += sizeof(Deletions::value_type) + key.bytes.size() + row.size();
  }

  bool is_waiting() const { return !newer_.empty() || !older_.empty(); }

  void OnBatchEnd() override {
    if (now_ms() >= next_step_ms_ || newer_bytes_ > kMostBytesOfAStep) Step();
    RowOperator::OnBatchEnd();
  }

  // The older deletions go out, and the newer ones become the older.
  void Step() {
    for (const auto& [key, row] : older_) EndResult(RowKind::kDelete, row);
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
    next_step_ms_ = now_ms() + kStepMs;
  }

  void OnExpiry(const state::StateKey& key, state::StateRecord& /*head*/) override {
    state::SortedMap(table(), key, kRows).Clear();
    state::ValueIndex(table(), key, kIndex).Clear();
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
