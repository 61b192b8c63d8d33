#include <algorithm>
#include <utility>

#include "common/data/sort_key.h"
#include "operators/core/row_operator.h"
#include "operators/rank/rank_operators.h"

namespace weir::operators {
namespace {

// A key's rows are in a map by "place": the sort key, then an arrival number. For append-only
// input, rows beyond the last rank are dropped.
class RankOperator final : public RowOperator {
 public:
  RankOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored),
                    {.ttl_ms = node.rank().windowed() ? 0 : node.rank().ttl_ms()}),
        spec_(node.rank()),
        retracts_(std::ranges::any_of(node.inputs(), &proto::Input::updating)),
        shifts_(spec_.numbered() || spec_.first() > 1 || (spec_.last() == 1 && !retracts_)) {}

 private:
  enum Space : uint16_t { kRows = 1, kIndex };

  // It is followed by the "edge": the place of the row with the last rank, if there is one.
  struct Head {
    int64_t expiry_ms;
    int64_t rows;
    int64_t arrivals;
  };

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    if (spec_.windowed() && batch.times->Int(row) <= WatermarkOf(key.group)) return MarkLate(row);
    if (spec_.last() < std::max<int64_t>(spec_.first(), 1)) return;
    StateRecord head = table().Open(key, kHead, sizeof(Head) + place_.size());
    if (Retracts(batch.kind(row))) return Remove(key, head, Encoded(batch, row));
    if (spec_.windowed() && head.empty()) SetTimer(key, {kEventTime, batch.times->Int(row)});

    place_.Clear();
    for (const proto::SortKey& by : spec_.order()) {
      AppendSortKey(*batch.columns[by.column()], row, by.descending(), by.nulls_first(), place_);
    }
    const int64_t arrival = head.Read<Head>().arrivals;
    place_.AppendSortable(spec_.later_wins() ? -arrival : arrival);
    if (retracts_ || IsRanked(head)) Add(key, head, Encoded(batch, row));
  }

  // Whether a row at `place_` has one of the ranks up to the last.
  bool IsRanked(const StateRecord& head) const {
    return head.Tail<Head>().empty() || place_.view() <= head.Tail<Head>();
  }

  void Add(const StateKey& key, StateRecord& head, std::string_view row) {
    SortedMap rows(table(), key, kRows);
    rows.Put(place_.view(), row);
    if (retracts_) ValueIndex(table(), key, kIndex).Add(place_.view(), row);
    ++head.Edit<Head>().arrivals;
    const int64_t count = ++head.Edit<Head>().rows;
    RenewTtl(key, head);
    if (!IsRanked(head)) return;

    if (!spec_.windowed() && shifts_) {
      Shift(rows, RowKind::kInsert);
    } else if (!spec_.windowed()) {
      if (const auto edge = rows.Find(head.Tail<Head>()))
        EmitRow(RowKind::kDelete, edge.value(), 0);
      EmitRow(RowKind::kInsert, row, 0);
    }
    if (count < spec_.last()) return;
    if (count > spec_.last() && !retracts_) {
      rows.Erase(head.Tail<Head>());
      --head.Edit<Head>().rows;
    }
    MoveEdge(head, count == spec_.last() ? rows.Last() : rows.Before(head.Tail<Head>()));
  }

  void Remove(const StateKey& key, StateRecord& head, std::string_view row) {
    SortedMap rows(table(), key, kRows);
    if (!ValueIndex(table(), key, kIndex).Take(rows, row, place_)) return CountUnmatched(row);
    if (IsRanked(head)) {
      const bool has_edge = !head.Tail<Head>().empty();
      if (has_edge) MoveEdge(head, rows.After(head.Tail<Head>()));
      if (!spec_.windowed() && shifts_) {
        Shift(rows, RowKind::kDelete);
      } else if (!spec_.windowed()) {
        EmitRow(RowKind::kDelete, row, 0);
        if (const auto edge = rows.Find(head.Tail<Head>()))
          EmitRow(RowKind::kInsert, edge.value(), 0);
      }
    }
    rows.Erase(place_.view());
    if (--head.Edit<Head>().rows == 0) return head.Clear();
    RenewTtl(key, head);
  }

  static void MoveEdge(StateRecord& head, const SortedMap::Cursor& edge) {
    head.SetTail<Head>(edge ? edge.key() : std::string_view());
  }

  // Emits updates for all ranks from the row at `place_`, which is being added or removed.
  void Shift(SortedMap& rows, RowKind change) {
    int64_t rank = 1;
    auto upper = rows.First();
    for (; upper && upper.key() != place_.view(); upper.Next()) ++rank;
    const bool comes = change == RowKind::kInsert;
    for (; upper && rank <= spec_.last() && !failed(); ++rank) {
      auto lower = upper;
      lower.Next();
      if (!lower) return EmitRow(change, upper.value(), rank);
      if (gives_update_before()) {
        EmitRow(RowKind::kUpdateBefore, (comes ? lower : upper).value(), rank);
      }
      EmitRow(RowKind::kUpdateAfter, (comes ? upper : lower).value(), rank);
      upper = std::move(lower);
    }
  }

  // `rank` is zero if it is not needed.
  void EmitRow(RowKind kind, std::string_view row, int64_t rank) {
    if (rank != 0 && rank < spec_.first()) return;
    if (spec_.numbered()) results().columns().back().AppendInt(rank);
    EndResult(kind, row);
  }

  void OnTimer(const StateKey& key, Timer /*timer*/) override {
    StateRecord head = table().Find(key, kHead);
    SortedMap rows(table(), key, kRows);
    int64_t rank = 1;
    for (auto row = rows.First(); row && rank <= spec_.last() && !failed(); row.Next()) {
      EmitRow(RowKind::kInsert, row.value(), rank++);
    }
    OnExpiry(key, head);
    head.Clear();
  }

  void OnExpiry(const StateKey& key, StateRecord& /*head*/) override {
    SortedMap(table(), key, kRows).Clear();
    if (retracts_) ValueIndex(table(), key, kIndex).Clear();
  }

  const proto::Rank& spec_;
  const bool retracts_;
  const bool shifts_;  // Emit changes as updates of ranks, like Flink, not as inserts and deletes.
  ByteBuffer place_;   // For the current row.
};

}  // namespace

OpenedOperator OpenRank(const OperatorContext& context) {
  return RowOperator::Create<RankOperator>(context);
}

}  // namespace weir::operators
