#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "common/data/value_codec.h"
#include "common/graph/topology.h"
#include "operators/aggregate/aggregate_operators.h"
#include "operators/aggregate/running_aggregates.h"
#include "operators/core/row_operator.h"
#include "state/sorted_map.h"

namespace weir::operators {
namespace {

bool HaveEqualValues(const Column& column, size_t left, size_t right) {
  if (column.IsNull(left) != column.IsNull(right)) return false;
  if (column.type().layout() == Layout::kWord) return column.Int(left) == column.Int(right);
  if (column.type().layout() == Layout::kBytes) return column.String(left) == column.String(right);
  ByteBuffer left_bytes;
  ByteBuffer right_bytes;
  EncodeValue(column, left, left_bytes);
  EncodeValue(column, right, right_bytes);
  return left_bytes.view() == right_bytes.view();
}

// A key's aggregates are worked out before and after a change, as drafts. The results are those
// drafts that turn out to differ, beside the key columns of the input.
class GroupAggregateOperator final : public RowOperator {
 public:
  GroupAggregateOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.group_aggregate().ttl_ms()}),
        spec_(node.group_aggregate()),
        retracts_(std::ranges::any_of(node.inputs(), &proto::Input::updating)),
        keeps_rows_(retracts_ && began_midstream()),
        only_inserts_(!retracts_ && spec_.aggregates().empty()),
        aggregates_(spec_.aggregates(), table(),
                    {.retracts = retracts_, .expires = ttl_ms() > 0, .first_space = 1}) {
    for (const proto::Aggregate& aggregate : spec_.aggregates()) {
      drafts_.emplace_back(FromProto(aggregate.type()));
    }
  }

 private:
  // The aggregates' words follow it.
  struct Head {
    int64_t expiry_ms;
    int64_t rows;
  };

  static constexpr uint16_t kRowsSpace = UINT16_MAX;
  static constexpr uint32_t kNoDraft = UINT32_MAX;

  // A key that has had a row since the last Flush. Its head's mark is its place, counted from one.
  struct Group {
    state::StateKey key;
    state::StateRecord head;
    uint32_t row;            // One that has the key.
    uint32_t shown;          // The draft that its results so far add up to.
    bool overflows = false;  // Its latest draft is out of range, and so was held back.
  };

  absl::Status Open() override {
    WEIR_ASSIGN_OR_RETURN(evaluators_, expr::AggregateInputs::Compile(spec_.aggregates()));
    if (spec_.always_one_row()) {
      const uint64_t hash = HashBytes({});
      SetTimer({.hash = hash, .group = KeyGroupOfHash(hash)}, {kClock, 0});
    }
    return absl::OkStatus();
  }

  // Puts out the aggregates of no rows, before any row is taken.
  void OnTimer(const state::StateKey& key, Timer /*timer*/) override {
    state::StateRecord head = table().Open(key, kHead, head_bytes());
    if (!head.empty()) return;
    WordsOf(head);
    Choose(RowKind::kInsert, 0, Draft(key, head));
  }

  absl::Status OnBatch(const Batch& batch) override {
    batch_ = &batch;
    WEIR_ASSIGN_OR_RETURN(inputs_, evaluators_.Evaluate(batch));
    return absl::OkStatus();
  }

  size_t head_bytes() const { return sizeof(Head) + aggregates_.words() * sizeof(int64_t); }
  int64_t* WordsOf(state::StateRecord& head) const {
    return reinterpret_cast<int64_t*>(head.EditAtLeast(head_bytes()) + sizeof(Head));
  }

  void Prefetch(const state::StateKey& key, uint32_t row) override {
    table().Prefetch(key, kHead);
    aggregates_.Prefetch(key, inputs_, row);
  }

  void OnRow(const state::StateKey& key, const Batch& batch, uint32_t row) override {
    state::StateRecord head = table().Open(key, kHead, head_bytes());
    const bool retraction = Retracts(batch.kind(row));
    if ((retraction && head.Read<Head>().rows == 0) ||
        (keeps_rows_ && !CountRow(key, Encoded(batch, row), retraction))) {
      return NoteUnmatched(Encoded(batch, row));
    }
    if (only_inserts_ && !head.empty()) return Renew(key, head);
    if (head.mark() == 0) {
      groups_.push_back({key, head, row, Draft(key, head)});
      table().Fail(overflow_);
      head.mark() = static_cast<uint32_t>(groups_.size());
    }

    int64_t* const words = WordsOf(head);
    Renew(key, head);
    if (!retraction) {
      ++head.Edit<Head>().rows;
      aggregates_.Add(key, words, inputs_, row);
    } else {
      if (!aggregates_.Remove(key, words, inputs_, row)) NoteUnmatched(Encoded(batch, row));
      if (--head.Edit<Head>().rows == 0) {
        aggregates_.Clear(key, words);
        if (!spec_.always_one_row()) head.Clear();
      }
    }
    if (!spec_.mini_batch()) Settle(groups_[head.mark() - 1]);
    if (batch.kind(row) == RowKind::kUpdateBefore && !overflow_.ok()) return;
    if (groups_.size() >= kResultBatchRows || kinds_.size() >= kResultBatchRows ||
        FillsBatch(drafts_, draft_count_)) {
      Flush();
    }
  }

  // Returns false for the retraction of a row that is not there.
  bool CountRow(const state::StateKey& key, std::string_view row, bool retraction) {
    state::SortedMap rows(table(), key, kRowsSpace);
    if (retraction) return rows.CountOut(row) > 0;
    rows.CountIn(row);
    return true;
  }

  void OnExpiry(const state::StateKey& key, state::StateRecord& head) override {
    if (keeps_rows_) state::SortedMap(table(), key, kRowsSpace).Clear();
    aggregates_.Clear(key, WordsOf(head));
  }

  uint32_t Draft(const state::StateKey& key, state::StateRecord& head) {
    overflow_ = absl::OkStatus();
    if (head.empty()) return kNoDraft;
    overflow_ = aggregates_.AppendResults(key, WordsOf(head), drafts_);
    return draft_count_++;
  }

  void Settle(Group& group) {
    const uint32_t after = Draft(group.key, group.head);
    // A sum may be out of range between the two halves of an update. It has to fit by the Flush.
    group.overflows = !overflow_.ok();
    if (group.overflows) return;
    const uint32_t before = std::exchange(group.shown, after);
    if (before == kNoDraft) {
      if (after != kNoDraft) Choose(RowKind::kInsert, group.row, after);
    } else if (after == kNoDraft) {
      Choose(RowKind::kDelete, group.row, before);
    } else if (ttl_ms() > 0 || !AreEqual(before, after)) {
      // With a time to live, even an equal result keeps the state of later operators alive.
      if (gives_update_before()) Choose(RowKind::kUpdateBefore, group.row, before);
      Choose(RowKind::kUpdateAfter, group.row, after);
    }
  }

  bool AreEqual(uint32_t left, uint32_t right) const {
    return std::ranges::all_of(
        drafts_, [&](const Column& column) { return HaveEqualValues(column, left, right); });
  }

  void Choose(RowKind kind, uint32_t row, uint32_t draft) {
    kinds_.push_back(kind);
    key_rows_.push_back(row);
    chosen_drafts_.push_back(draft);
  }

  void Flush(std::optional<int64_t> watermark = std::nullopt) {
    for (Group& group : groups_) {
      if (spec_.mini_batch() || group.overflows) Settle(group);
      if (group.overflows) table().Fail(overflow_);
      group.head.mark() = 0;
    }
    groups_.clear();
    Batch batch{.rows = kinds_.size()};
    if (batch.rows > 0) {
      if (!only_inserts_) batch.kinds = kinds_;
      for (const int column : InputOf(context().node()).key_columns()) {
        batch.columns.push_back(AsKeys(Share(batch_->columns[column]->Take(key_rows_))));
      }
      for (const Column& column : drafts_) {
        batch.columns.push_back(Share(column.Take(chosen_drafts_)));
      }
    }
    if (watermark) batch.Raise(batch.rows, *watermark);
    Emit(batch);
    for (Column& column : drafts_) column.Truncate(0);
    draft_count_ = 0;
    kinds_.clear();
    key_rows_.clear();
    chosen_drafts_.clear();
  }

  // No result has a time, so the batch's last rise will do.
  void PassWatermark(int64_t watermark) override { unsent_watermark_ = watermark; }

  void OnBatchEnd() override { Flush(std::exchange(unsent_watermark_, std::nullopt)); }

  const proto::GroupAggregate& spec_;
  const bool retracts_;
  const bool keeps_rows_;  // So as not to subtract a row that came before this operator did.
  const bool only_inserts_;
  expr::AggregateInputs evaluators_;
  RunningAggregates aggregates_;
  std::optional<int64_t> unsent_watermark_;

  // Of the batch at hand.
  const Batch* batch_ = nullptr;
  std::vector<expr::AggregateInput> inputs_;
  std::vector<Group> groups_;
  std::vector<Column> drafts_;
  uint32_t draft_count_ = 0;
  absl::Status overflow_;  // Of the latest draft.

  // For each result.
  std::vector<RowKind> kinds_;
  RowList key_rows_;
  RowList chosen_drafts_;
};

}  // namespace

OpenedOperator OpenGroupAggregate(const OperatorContext& context) {
  return RowOperator::Create<GroupAggregateOperator>(context);
}

}  // namespace weir::operators
