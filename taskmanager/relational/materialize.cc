#include <utility>

#include "common/time/calendar.h"
#include "taskmanager/operators/row_operator.h"
#include "taskmanager/relational/relational.h"
#include "taskmanager/state/sorted_map.h"
#include "taskmanager/state/value_index.h"

namespace weir {
namespace {

// Keeps a key's living rows in a list, in order of arrival.
//
// Joins, ranks and groups pass an update on as a retraction and then an insert, which may come in
// different batches and from different subtasks. So the deletion of a key waits, in state, and a
// row that comes meanwhile takes its place.
class MaterializeOperator final : public RowOperator {
 public:
  MaterializeOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored),
                    {.ttl_ms = node.materialize().ttl_ms(), .goes_by_clock = true}),
        has_upserts_(node.materialize().has_upserts()) {}

 private:
  enum Space : uint16_t { kRows = 1, kIndex };
  static constexpr RecordId kDeletion = {.space = 3};  // When it is due, and the row as its tail.

  // A deletion waits for one to one and a half seconds. Due times are rounded so that the timers of
  // a busy key are equal, and merge.
  static constexpr int64_t kWaitMs = 1500;
  static constexpr int64_t kGrainMs = 500;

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
      Upsert(key, rows.empty() ? RowKind::kInsert : RowKind::kUpdateAfter, encoded);
      index.Add(SortableNumber(rows.Append({}, encoded)).view(), encoded);
    } else if (index.Take(rows, encoded, arrival_)) {
      rows.Erase(arrival_.view());
      if (const auto latest = rows.Last(); !latest) {
        Delete(key, encoded);
      } else if (latest.key() < arrival_.view()) {
        EndResult(RowKind::kUpdateAfter, latest.value());
      }
    } else {
      return NoteUnmatched(batch, row);
    }
    if (ttl_ms() == 0) return;
    StateRecord head = table().Open(key, kHead, sizeof(int64_t));
    Renew(key, head);
  }

  void Upsert(const StateKey& key, RowKind kind, std::string_view row) {
    StateRecord deletion = table().Find(key, kDeletion);
    EndResult(deletion.empty() ? kind : RowKind::kUpdateAfter, row);
    deletion.Clear();
  }

  void Delete(const StateKey& key, std::string_view row) {
    const int64_t due_ms = now_ms() - FloorMod(now_ms(), kGrainMs) + kWaitMs;
    StateRecord deletion = table().Open(key, kDeletion, sizeof due_ms + row.size());
    deletion.SetTail<int64_t>(row);
    deletion.Edit<int64_t>() = due_ms;
    SetTimer(key, {kClock, due_ms});
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    StateRecord deletion = table().Find(key, kDeletion);
    if (deletion.empty() || deletion.Read<int64_t>() > timer.time) return;
    EndResult(RowKind::kDelete, deletion.Tail<int64_t>());
    deletion.Clear();
  }

  void OnExpiry(const StateKey& key, StateRecord& /*head*/) override {
    SortedMap(table(), key, kRows).Clear();
    ValueIndex(table(), key, kIndex).Clear();
  }

  const bool has_upserts_;
  ByteBuffer arrival_;
};

}  // namespace

OpenedOperator OpenMaterialize(const OperatorContext& context) {
  return RowOperator::Create<MaterializeOperator>(context);
}

}  // namespace weir
