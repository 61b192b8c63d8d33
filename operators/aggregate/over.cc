#include <memory>
#include <utility>
#include <vector>

#include "common/data/value_codec.h"
#include "operators/aggregate/aggregate_operators.h"
#include "operators/aggregate/running_aggregates.h"
#include "operators/core/row_operator.h"
#include "state/sorted_map.h"

namespace weir::operators {
namespace {

// Carries one row's aggregate inputs through state, as bytes.
class InputCodec {
 public:
  // Each aggregate's input is a byte for whether it takes the row, and if so its arguments.
  static void Encode(const std::vector<expr::AggregateInput>& inputs, size_t row, ByteBuffer& out) {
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

  // Inputs whose only row is the encoded one, until the next call.
  const std::vector<expr::AggregateInput>& Decode(std::string_view bytes) {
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
  std::vector<expr::AggregateInput> inputs_;
  std::vector<std::vector<Column*>> columns_;  // Of each input, its filter first.
};

// Rows wait in a list by time until their turn has come. Where the frame has a bound, their inputs
// then move to a second list, to be taken out of the aggregates again when they leave the frame.
class OverOperator final : public RowOperator {
 public:
  OverOperator(const proto::Node& node, Stored stored)
      : RowOperator(std::move(stored),
                    {.ttl_ms = IsSpan(node.over()) ? 0 : node.over().ttl_ms(),
                     .goes_by_clock = !node.over().by_event_time() && IsSpan(node.over())}),
        spec_(node.over()),
        is_bounded_(spec_.has_preceding() && !spec_.aggregates().empty()),
        is_span_(IsSpan(spec_)),
        aggregates_(spec_.aggregates(), table(),
                    {.retracts = is_bounded_, .expires = ttl_ms() > 0, .first_space = kFree}),
        codec_(spec_.aggregates()) {}

 private:
  enum Space : uint16_t { kWaiting = 1, kFrame, kFree };

  // The aggregates' words follow it.
  struct Head {
    int64_t expiry_ms;
    int64_t frame_rows;
    int64_t has_rung;
    int64_t last_rung;  // The time of the last timer.
    int64_t forget_at;  // Of a span: when no row can be in a frame any more. Zero: not set.
  };

  // Whether the frame is a span of time. It then empties by itself, and needs no time to live.
  static bool IsSpan(const proto::Over& spec) { return spec.range() && spec.has_preceding(); }

  absl::Status Open() override {
    WEIR_ASSIGN_OR_RETURN(evaluators_, expr::AggregateInputs::Compile(spec_.aggregates()));
    return absl::OkStatus();
  }

  absl::Status OnBatch(const Batch& batch) override {
    WEIR_ASSIGN_OR_RETURN(inputs_, evaluators_.Evaluate(batch));
    return absl::OkStatus();
  }

  size_t head_bytes() const { return sizeof(Head) + aggregates_.words() * sizeof(int64_t); }
  int64_t* WordsOf(state::StateRecord& head) const {
    return reinterpret_cast<int64_t*>(head.EditAtLeast(head_bytes()) + sizeof(Head));
  }

  // As in Flink, only unbounded aggregates go by the watermark. Otherwise a row is in time while it
  // can still be put in order among those of its key.
  bool IsLate(const state::StateKey& key, const Head& head, int64_t time) const {
    if (!spec_.has_preceding() && !spec_.aggregates().empty())
      return time <= WatermarkOf(key.group);
    return head.has_rung != 0 && time <= head.last_rung;
  }

  void OnRow(const state::StateKey& key, const Batch& batch, uint32_t row) override {
    state::StateRecord head = table().Open(key, kHead, head_bytes());
    const int64_t time = spec_.by_event_time() ? batch.times->Int(row) : now_ms();
    if (spec_.by_event_time() && IsLate(key, head.Read<Head>(), time)) return MarkLate(row);
    WordsOf(head);
    Renew(key, head);
    entry_.Clear();
    entry_.AppendSized(Encoded(batch, row));
    InputCodec::Encode(inputs_, row, entry_);
    if (!spec_.by_event_time() && !is_span_) return TakeTurn(key, head, entry_.view());

    if (state::SortedMap(table(), key, kWaiting)
            .Append(state::SortableNumber(time).view(), entry_.view()) == 0) {
      RingAfter(key, time);
    }
    int64_t& forget_at = head.Edit<Head>().forget_at;
    if (const int64_t last_use = SaturatingAdd(time, spec_.preceding());
        is_span_ && (forget_at == 0 || forget_at <= last_use)) {
      forget_at = SaturatingAdd(last_use, spec_.preceding() / 2 + 1);
      if (forget_at == 0) forget_at = 1;
      RingAfter(key, forget_at);
    }
  }

  // Rows may arrive until the clock's millisecond is over.
  void RingAfter(const state::StateKey& key, int64_t time) {
    SetTimer(key, spec_.by_event_time() ? Timer{kEventTime, time}
                                        : Timer{kClock, SaturatingAdd(time, 1)});
  }

  void OnTimer(const state::StateKey& key, Timer timer) override {
    const int64_t time = timer.domain == kEventTime ? timer.time : timer.time - 1;
    state::StateRecord head = table().Open(key, kHead, head_bytes());
    state::SortedMap waiting(table(), key, kWaiting);
    if (head.empty() && waiting.empty()) return;
    if (const int64_t forget_at = head.Read<Head>().forget_at;
        forget_at != 0 && forget_at <= time) {
      OnExpiry(key, head);
      return head.Clear();
    }
    WordsOf(head);
    Renew(key, head);
    head.Edit<Head>().has_rung = 1;
    head.Edit<Head>().last_rung = time;

    const auto is_due = [&](const state::SortedMap::Cursor& row) {
      return row && state::SortableNumber::At(row.key()) <= time && !failed();
    };
    if (spec_.range()) {
      for (auto row = waiting.First(); is_due(row); row.Next()) Enter(key, head, time, row.value());
    }
    for (auto row = waiting.First(); is_due(row); row.Erase()) {
      if (!spec_.range()) Enter(key, head, 0, row.value());
      PutOut(key, head, row.value());
    }
  }

  void TakeTurn(const state::StateKey& key, state::StateRecord& head, std::string_view entry) {
    Enter(key, head, 0, entry);
    PutOut(key, head, entry);
  }

  // Moves the frame on to a row. Its `time` matters only to a span.
  void Enter(const state::StateKey& key, state::StateRecord& head, int64_t time,
             std::string_view entry) {
    ByteReader in(entry);
    in.ReadSized();
    int64_t* const words = WordsOf(head);
    if (is_bounded_) {
      state::SortedMap frame(table(), key, kFrame);
      int64_t& rows = head.Edit<Head>().frame_rows;
      for (auto oldest = frame.First();
           oldest &&
           (is_span_ ? time - state::SortableNumber::At(oldest.key()) : rows) > spec_.preceding();
           oldest.Erase(), --rows) {
        aggregates_.Remove(key, words, codec_.Decode(oldest.value()), 0);
      }
      frame.Append(state::SortableNumber(time).view(), in.rest());
      ++rows;
    }
    aggregates_.Add(key, words, codec_.Decode(in.rest()), 0);
  }

  void PutOut(const state::StateKey& key, state::StateRecord& head, std::string_view entry) {
    table().Fail(aggregates_.AppendResults(key, WordsOf(head),
                                           results().columns().last(spec_.aggregates_size())));
    EndResult(RowKind::kInsert, ByteReader(entry).ReadSized());
  }

  // Rows that still wait are not forgotten.
  void OnExpiry(const state::StateKey& key, state::StateRecord& head) override {
    aggregates_.Clear(key, WordsOf(head));
    state::SortedMap(table(), key, kFrame).Clear();
  }

  const proto::Over& spec_;
  const bool is_bounded_;
  const bool is_span_;
  expr::AggregateInputs evaluators_;
  RunningAggregates aggregates_;
  InputCodec codec_;
  std::vector<expr::AggregateInput> inputs_;  // Of the batch at hand.
  ByteBuffer entry_;                          // A row, sized, and then its aggregates' inputs.
};

}  // namespace

OpenedOperator OpenOver(const OperatorContext& context) {
  return RowOperator::Create<OverOperator>(context);
}

}  // namespace weir::operators
