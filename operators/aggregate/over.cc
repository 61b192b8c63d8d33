#include <memory>
#include <utility>
#include <vector>

#include "common/data/value_codec.h"
#include "operators/aggregate/aggregate_operators.h"
#include "operators/aggregate/running_aggregates.h"
#include "operators/core/row_operator.h"

namespace weir::operators {
namespace {

// Encodes one row's aggregate inputs, so that they can be kept in state.
class InputCodec {
 public:
  // For each aggregate: one byte that says whether it takes the row, and if so its arguments.
  static void Encode(const expr::AggregateBatch& inputs, size_t row, ByteBuffer& out) {
    for (const expr::AggregateInput& input : inputs) {
      out.AppendByte(input.Takes(row) ? 1 : 0);
      if (!input.Takes(row)) continue;
      for (const ColumnPtr* column : {&input.value, &input.rank, &input.fallback}) {
        if (*column) EncodeValue(**column, row, out);
      }
    }
  }

  explicit InputCodec(const expr::AggregateSpecs& specs) {
    for (const proto::Aggregate& spec : specs) {
      expr::AggregateInput& input = inputs_.emplace_back(expr::AggregateInput{.takes_null = true});
      std::vector<Column*>& columns = columns_.emplace_back();
      const auto add = [&](ColumnPtr& target, Type type) {
        auto column = std::make_shared<Column>(std::move(type));
        columns.push_back(column.get());
        target = std::move(column);
      };
      add(input.filter, Type::kBoolean);
      for (const auto& [argument, target] : expr::ArgumentsOf(spec)) {
        add(input.*target, FromProto(argument->type()));
      }
    }
  }

  // Returns a batch of one row, valid until the next call.
  const expr::AggregateBatch& Decode(std::string_view bytes) {
    ByteReader in(bytes);
    for (const std::vector<Column*>& columns : columns_) {
      for (Column* column : columns) column->Truncate(0);
      const uint8_t taken = in.ReadByte();
      columns.front()->AppendInt(taken);
      for (size_t i = 1; taken != 0 && i < columns.size(); ++i) DecodeValue(in, *columns[i]);
    }
    return inputs_;
  }

 private:
  expr::AggregateBatch inputs_;
  std::vector<std::vector<Column*>> columns_;  // Each input's columns, with the filter first.
};

// Rows are buffered in time order until their timer fires. If the frame is bounded, their inputs
// then move to a second list, to be retracted when they leave the frame.
class OverOperator final : public RowOperator {
 public:
  OverOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored),
                    {.ttl_ms = IsTimeRange(node.over()) ? 0 : node.over().ttl_ms(),
                     .drains_timers = !node.over().by_event_time() && IsTimeRange(node.over())}),
        spec_(node.over()),
        is_bounded_(spec_.has_preceding() && !spec_.aggregates().empty()),
        is_range_(IsTimeRange(spec_)),
        aggregates_(spec_.aggregates(), table(),
                    {.retracts = is_bounded_,
                     .expires = ttl_ms() > 0,
                     .header_bytes = sizeof(Head),
                     .first_space = kFree}),
        codec_(spec_.aggregates()) {}

 private:
  enum Space : uint16_t { kWaiting = 1, kFrame, kFree };

  // The accumulators follow it in the record.
  struct Head {
    int64_t expiry_ms;
    int64_t frame_rows;
    int64_t has_fired;
    int64_t last_fired;
    int64_t cleanup_at;  // For a time range: when the key's state is dropped, or zero.
  };

  // Whether the frame is a range of time. Its state then expires by itself, without a TTL.
  static bool IsTimeRange(const proto::Over& spec) { return spec.range() && spec.has_preceding(); }

  absl::Status Open() override {
    WEIR_ASSIGN_OR_RETURN(evaluators_, expr::AggregateInputs::Compile(spec_.aggregates()));
    return absl::OkStatus();
  }

  absl::Status OnBatch(const Batch& batch) override {
    WEIR_ASSIGN_OR_RETURN(inputs_, evaluators_.Evaluate(batch));
    return absl::OkStatus();
  }

  // As in Flink, only unbounded frames compare with the watermark. Otherwise a row is late only if
  // a row of its key with the same or a later time has been emitted.
  bool IsLate(const StateKey& key, const Head& head, int64_t time) const {
    if (!spec_.has_preceding() && !spec_.aggregates().empty())
      return time <= WatermarkOf(key.group);
    return head.has_fired != 0 && time <= head.last_fired;
  }

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    StateRecord head = table().Open(key, kHead, aggregates_.head_bytes());
    const int64_t time = spec_.by_event_time() ? batch.times->Int(row) : now_ms();
    if (spec_.by_event_time() && IsLate(key, head.Read<Head>(), time)) return MarkLate(row);
    aggregates_.Edit(head);
    RenewTtl(key, head);
    entry_.Clear();
    entry_.AppendSized(Encoded(batch, row));
    InputCodec::Encode(inputs_, row, entry_);
    if (!spec_.by_event_time() && !is_range_) return ProcessNow(key, head, entry_.view());

    if (SortedMap(table(), key, kWaiting).Append(SortableNumber(time).view(), entry_.view()) == 0) {
      SetTimerAfter(key, time);
    }
    int64_t& cleanup_at = head.Edit<Head>().cleanup_at;
    if (const int64_t last_use = SaturatingAdd(time, spec_.preceding());
        is_range_ && (cleanup_at == 0 || cleanup_at <= last_use)) {
      cleanup_at = SaturatingAdd(last_use, spec_.preceding() / 2 + 1);
      if (cleanup_at == 0) cleanup_at = 1;
      SetTimerAfter(key, cleanup_at);
    }
  }

  // In processing time, more rows may arrive until the millisecond is over.
  void SetTimerAfter(const StateKey& key, int64_t time) {
    SetTimer(key, spec_.by_event_time() ? Timer{kEventTime, time}
                                        : Timer{kProcessingTime, SaturatingAdd(time, 1)});
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    const int64_t time = timer.domain == kEventTime ? timer.time : timer.time - 1;
    StateRecord head = table().Open(key, kHead, aggregates_.head_bytes());
    SortedMap waiting(table(), key, kWaiting);
    if (head.empty() && waiting.empty()) return;
    if (const int64_t cleanup_at = head.Read<Head>().cleanup_at;
        cleanup_at != 0 && cleanup_at <= time) {
      OnExpiry(key, head);
      return head.Clear();
    }
    aggregates_.Edit(head);
    RenewTtl(key, head);
    head.Edit<Head>().has_fired = 1;
    head.Edit<Head>().last_fired = time;

    const auto is_due = [&](const SortedMap::Cursor& row) {
      return row && SortableNumber::At(row.key()) <= time && !failed();
    };
    if (spec_.range()) {
      for (auto row = waiting.First(); is_due(row); row.Next()) Enter(key, head, time, row.value());
    }
    for (auto row = waiting.First(); is_due(row); row.Erase()) {
      if (!spec_.range()) Enter(key, head, 0, row.value());
      EmitRow(key, head, row.value());
    }
  }

  void ProcessNow(const StateKey& key, StateRecord& head, std::string_view entry) {
    Enter(key, head, 0, entry);
    EmitRow(key, head, entry);
  }

  // Slides the frame forward to include a row. `time` matters only for a time range.
  void Enter(const StateKey& key, StateRecord& head, int64_t time, std::string_view entry) {
    ByteReader in(entry);
    in.ReadSized();
    int64_t* const words = aggregates_.Edit(head);
    if (is_bounded_) {
      SortedMap frame(table(), key, kFrame);
      int64_t& rows = head.Edit<Head>().frame_rows;
      for (auto oldest = frame.First();
           oldest &&
           (is_range_ ? time - SortableNumber::At(oldest.key()) : rows) > spec_.preceding();
           oldest.Erase(), --rows) {
        aggregates_.Retract(key, words, codec_.Decode(oldest.value()), 0);
      }
      frame.Append(SortableNumber(time).view(), in.rest());
      ++rows;
    }
    aggregates_.Add(key, words, codec_.Decode(in.rest()), 0);
  }

  void EmitRow(const StateKey& key, StateRecord& head, std::string_view entry) {
    table().Fail(aggregates_.AppendResults(key, aggregates_.Edit(head),
                                           results().columns().last(spec_.aggregates_size())));
    EndResult(RowKind::kInsert, ByteReader(entry).ReadSized());
  }

  // Buffered rows that were not emitted yet do not expire.
  void OnExpiry(const StateKey& key, StateRecord& head) override {
    aggregates_.Clear(key, aggregates_.Edit(head));
    SortedMap(table(), key, kFrame).Clear();
  }

  const proto::Over& spec_;
  const bool is_bounded_;
  const bool is_range_;
  expr::AggregateInputs evaluators_;
  RunningAggregates aggregates_;
  InputCodec codec_;
  expr::AggregateBatch inputs_;  // For the current batch.
  ByteBuffer entry_;             // A length-prefixed row, then its aggregate inputs.
};

}  // namespace

OpenedOperator OpenOver(const OperatorContext& context) {
  return RowOperator::Create<OverOperator>(context);
}

}  // namespace weir::operators
