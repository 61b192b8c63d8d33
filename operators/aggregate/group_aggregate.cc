#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "common/data/value_codec.h"
#include "common/graph/topology.h"
#include "operators/aggregate/aggregate_operators.h"
#include "operators/aggregate/running_aggregates.h"
#include "operators/core/row_operator.h"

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

// Computes a key's aggregates before and after each change. These candidate results are called
// drafts, and are emitted only if they differ.
class GroupAggregateOperator final : public RowOperator {
 public:
  GroupAggregateOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored), {.ttl_ms = node.group_aggregate().ttl_ms()}),
        spec_(node.group_aggregate()),
        retracts_(std::ranges::any_of(node.inputs(), &proto::Input::updating)),
        keeps_rows_(retracts_ && began_midstream()),
        only_inserts_(!retracts_ && spec_.aggregates().empty()),
        aggregates_(spec_.aggregates(), table(),
                    {.retracts = retracts_,
                     .expires = ttl_ms() > 0,
                     .header_bytes = sizeof(Head),
                     .first_space = 1}) {
    for (const proto::Aggregate& aggregate : spec_.aggregates()) {
      drafts_.emplace_back(FromProto(aggregate.type()));
    }
  }

 private:
  // The accumulators follow it in the record.
  struct Head {
    int64_t expiry_ms;
    int64_t rows;
  };

  static constexpr uint16_t kRowsSpace = UINT16_MAX;
  static constexpr uint32_t kNoDraft = UINT32_MAX;

  // A key that changed since the last Flush. Its head's mark() is its index in `groups_`, plus one.
  struct Group {
    StateKey key;
    StateRecord head;
    uint32_t row;            // Any input row with this key.
    uint32_t emitted;        // The draft that downstream currently has.
    bool overflows = false;  // Its latest draft is out of range, and was not emitted.
  };

  absl::Status Open() override {
    WEIR_ASSIGN_OR_RETURN(evaluators_, expr::AggregateInputs::Compile(spec_.aggregates()));
    if (spec_.always_one_row()) {
      const uint64_t hash = HashBytes({});
      SetTimer({.hash = hash, .group = KeyGroupOfHash(hash)}, {kProcessingTime, 0});
    }
    return absl::OkStatus();
  }

  // Emits the result for empty input, before the first row arrives.
  void OnTimer(const StateKey& key, Timer /*timer*/) override {
    StateRecord head = table().Open(key, kHead, aggregates_.head_bytes());
    if (!head.empty()) return;
    aggregates_.Edit(head);
    AddResult(RowKind::kInsert, 0, Draft(key, head));
  }

  absl::Status OnBatch(const Batch& batch) override {
    batch_ = &batch;
    WEIR_ASSIGN_OR_RETURN(inputs_, evaluators_.Evaluate(batch));
    return absl::OkStatus();
  }

  void Prefetch(const StateKey& key, uint32_t row) override {
    table().Prefetch(key, kHead);
    aggregates_.Prefetch(key, inputs_, row);
  }

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    StateRecord head = table().Open(key, kHead, aggregates_.head_bytes());
    const bool retraction = Retracts(batch.kind(row));
    if ((retraction && head.Read<Head>().rows == 0) ||
        (keeps_rows_ && !CountRow(key, Encoded(batch, row), retraction))) {
      return CountUnmatched(Encoded(batch, row));
    }
    if (only_inserts_ && !head.empty()) return RenewTtl(key, head);
    if (head.mark() == 0) {
      groups_.push_back({key, head, row, Draft(key, head)});
      table().Fail(overflow_);
      head.mark() = static_cast<uint32_t>(groups_.size());
    }

    int64_t* const words = aggregates_.Edit(head);
    RenewTtl(key, head);
    if (!retraction) {
      ++head.Edit<Head>().rows;
      aggregates_.Add(key, words, inputs_, row);
    } else {
      if (!aggregates_.Retract(key, words, inputs_, row)) CountUnmatched(Encoded(batch, row));
      if (--head.Edit<Head>().rows == 0) {
        aggregates_.Clear(key, words);
        if (!spec_.always_one_row()) head.Clear();
      }
    }
    if (!spec_.mini_batch()) EmitChange(groups_[head.mark() - 1]);
    if (batch.kind(row) == RowKind::kUpdateBefore && !overflow_.ok()) return;
    if (groups_.size() >= kResultBatchRows || kinds_.size() >= kResultBatchRows ||
        FillsBatch(drafts_, draft_count_)) {
      Flush();
    }
  }

  // Returns false for the retraction of a row that is not there.
  bool CountRow(const StateKey& key, std::string_view row, bool retraction) {
    SortedMap rows(table(), key, kRowsSpace);
    if (retraction) return rows.Decrement(row) > 0;
    rows.Increment(row);
    return true;
  }

  void OnExpiry(const StateKey& key, StateRecord& head) override {
    if (keeps_rows_) SortedMap(table(), key, kRowsSpace).Clear();
    aggregates_.Clear(key, aggregates_.Edit(head));
  }

  uint32_t Draft(const StateKey& key, StateRecord& head) {
    overflow_ = absl::OkStatus();
    if (head.empty()) return kNoDraft;
    overflow_ = aggregates_.AppendResults(key, aggregates_.Edit(head), drafts_);
    return draft_count_++;
  }

  void EmitChange(Group& group) {
    const uint32_t after = Draft(group.key, group.head);
    // A sum may overflow between the two halves of an update. That is an error only at Flush.
    group.overflows = !overflow_.ok();
    if (group.overflows) return;
    const uint32_t before = std::exchange(group.emitted, after);
    if (before == kNoDraft) {
      if (after != kNoDraft) AddResult(RowKind::kInsert, group.row, after);
    } else if (after == kNoDraft) {
      AddResult(RowKind::kDelete, group.row, before);
    } else if (ttl_ms() > 0 || !AreEqual(before, after)) {
      // With a TTL, emit even an unchanged result, to renew the TTL of downstream state.
      if (gives_update_before()) AddResult(RowKind::kUpdateBefore, group.row, before);
      AddResult(RowKind::kUpdateAfter, group.row, after);
    }
  }

  bool AreEqual(uint32_t left, uint32_t right) const {
    return std::ranges::all_of(
        drafts_, [&](const Column& column) { return HaveEqualValues(column, left, right); });
  }

  void AddResult(RowKind kind, uint32_t row, uint32_t draft) {
    kinds_.push_back(kind);
    key_rows_.push_back(row);
    chosen_drafts_.push_back(draft);
  }

  void Flush(std::optional<int64_t> watermark = std::nullopt) {
    for (Group& group : groups_) {
      if (spec_.mini_batch() || group.overflows) EmitChange(group);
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
    if (watermark) batch.AddWatermark(batch.rows, *watermark);
    Emit(batch);
    for (Column& column : drafts_) column.Truncate(0);
    draft_count_ = 0;
    kinds_.clear();
    key_rows_.clear();
    chosen_drafts_.clear();
  }

  // Results have no event time, so only the batch's last watermark is sent.
  void ForwardWatermark(int64_t watermark) override { unsent_watermark_ = watermark; }

  void OnBatchEnd() override { Flush(std::exchange(unsent_watermark_, std::nullopt)); }

  const proto::GroupAggregate& spec_;
  const bool retracts_;
  const bool keeps_rows_;  // To detect retractions of rows from before this operator was added.
  const bool only_inserts_;
  expr::AggregateInputs evaluators_;
  RunningAggregates aggregates_;
  std::optional<int64_t> unsent_watermark_;

  // For the current batch.
  const Batch* batch_ = nullptr;
  expr::AggregateBatch inputs_;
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
