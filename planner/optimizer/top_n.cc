// Chooses the operator for OVER and ROW_NUMBER: an OVER aggregation, a Top-N or a deduplication.

#include <utility>

#include "expr/aggregates/aggregate_function.h"
#include "planner/optimizer/choose_operators.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Time = Attribute::Time;

// The kind of time attribute that `order` consists of. kNone for any other order.
Time OrderingTime(const Relation& input, const Expressions& order) {
  return order.size() == 1 ? input.Describe(order[0]).time : Time::kNone;
}

// Why an OVER aggregation cannot compute `frame`. Empty if it can.
std::string WhyNoOver(const Relation& input, const Frame& frame) {
  if (input.is_updating()) {
    return fmt::format("its input is updated by {}", input.updated_by);
  }
  if (OrderingTime(input, frame.order) == Time::kNone || frame.directions[0].descending()) {
    return "on a stream, the order must be by one time attribute, ascending";
  }
  return "";
}

std::optional<ColumnSet> AsKey(const Expressions& partition) {
  ColumnSet key;
  for (const Expression& value : partition) {
    if (!value.has_column()) return std::nullopt;
    key.insert(value.column());
  }
  return key;
}

// A Top-N may emit a row long after the watermark has passed it, so its time attributes are lost.
void ForgetTimes(bool keep_window, std::vector<Attribute>& columns) {
  for (Attribute& column : columns) {
    if (!keep_window || column.bound == Attribute::Bound::kNone)
      column = {column.name, column.type};
  }
}

RelationPtr ChooseUnboundedRowNumber(Frame frame, RelationPtr input, const PlanBuilder& builder) {
  if (const std::string why = WhyNoOver(*input, frame); !why.empty()) {
    // This is no error yet, since it may be a view whose readers all have a bound.
    Relation unsupported{
        .operation = Relation::Unsupported{fmt::format(
            "ROW_NUMBER needs a bound in the query around it, as in WHERE rn <= 10. "
            "Without one it cannot be computed: {}",
            why)},
        .columns = input->columns,
        .updated_by = input->updated_by};
    unsupported.columns.push_back({"row_number()", Type::kBigint});
    return builder.Add(std::move(unsupported));
  }
  proto::Aggregate count;
  *count.mutable_type() = ToProto(Type(Type::kBigint));
  frame.range = false;
  frame.preceding.reset();
  return ChooseOver({std::move(frame), {count}}, input, builder);
}

}  // namespace

RelationPtr ChooseOver(const Relation::Over& over, RelationPtr input, const PlanBuilder& builder) {
  const auto& [frame, aggregates] = over;
  Relation relation = KeyedOperatorOver(input, frame.partition, {});
  auto& op = std::get<Relation::Operator>(relation.operation);
  proto::Over& spec = *op.spec.mutable_over();
  if (const std::string why = WhyNoOver(*input, frame); !why.empty()) {
    builder.Refuse("{} cannot be computed: {}",
                   aggregates.empty() ? "ORDER BY without LIMIT" : "this OVER", why);
  } else if (OrderingTime(*input, frame.order) == Time::kEvent) {
    spec.set_by_event_time(true);
    op.sides[0].time = frame.order[0];
  }
  spec.set_range(frame.range);
  if (frame.preceding) spec.set_preceding(*frame.preceding);
  spec.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
  spec.set_ttl_ms(builder.provenance().ttl_ms);

  for (int i = 0; i < relation.width(); ++i) {
    Attribute& column = relation.columns[i];
    const bool orders = FindExpression(frame.order, input->column(i)).has_value();
    if (!orders && column.time == Time::kEvent) column.time = Time::kNone;
  }
  AddAggregateColumns(aggregates, *input, relation.columns);
  for (const proto::Aggregate& aggregate : aggregates) {
    if (frame.preceding && !expr::IsRetractable(aggregate)) {
      builder.Refuse("{} cannot retract a row, as a bounded frame requires; give it a Retract",
                     NameOf(aggregate));
    }
  }
  return AddOperator(std::move(relation), builder);
}

RelationPtr ChooseRank(const Relation::RowNumber& number, RelationPtr input,
                       const PlanBuilder& builder) {
  const auto& [frame, first, last] = number;
  if (!last) return ChooseUnboundedRowNumber(frame, input, builder);
  const Time time = OrderingTime(*input, frame.order);
  const bool latest = time != Time::kNone && frame.directions[0].descending();
  const std::optional<Expression> window_end = WindowEndAmong(frame.partition, *input);
  Relation relation = KeyedOperatorOver(input, frame.partition, {});
  auto& op = std::get<Relation::Operator>(relation.operation);

  if (!window_end && !frame.is_limit && last == 1 && time != Time::kNone && !input->is_updating()) {
    proto::Deduplicate& spec = *op.spec.mutable_deduplicate();
    spec.set_keep_last(latest);
    spec.set_by_event_time(time == Time::kEvent);
    spec.set_ttl_ms(builder.provenance().ttl_ms);
    spec.set_mini_batch(builder.provenance().mini_batch);
    if (time == Time::kEvent) op.sides[0].time = frame.order[0];
    if (latest) relation.updated_by = "keeping the last row of each key";
    relation.paired_updates = true;
  } else {
    proto::Rank& spec = *op.spec.mutable_rank();
    spec.set_first(first);
    spec.set_last(*last);
    spec.set_ttl_ms(builder.provenance().ttl_ms);
    if (time != Time::kProcessing) {
      op.order = frame.order;
      spec.mutable_order()->Add(frame.directions.begin(), frame.directions.end());
    }
    if (window_end) {
      spec.set_windowed(true);
      op.sides[0].time = LastMillisecond(*window_end, builder);
      op.timezone = input->columns[window_end->column()].window.timezone;
    } else if (!relation.is_updating() && (!op.order.empty() || latest)) {
      relation.updated_by = "a Top-N";
    }
    // Window deduplication. After a window function the row's timestamp is not a time attribute.
    const bool window_keeps_last = window_end && last == 1 && frame.order.size() == 1 &&
                                   TypeOf(frame.order[0]).is_timestamp() &&
                                   frame.directions[0].descending();
    spec.set_later_wins((latest && time == Time::kProcessing) || window_keeps_last);
    ForgetTimes(spec.windowed(), relation.columns);
  }

  if (first != last) {
    relation.columns.push_back({"row_number()", Type::kBigint});
    return AddOperator(std::move(relation), builder);
  }
  // There is one row for each key, and its number is a constant.
  relation.key = AsKey(frame.partition);
  const RelationPtr ranked = AddOperator(std::move(relation), builder);
  Expressions values = ranked->all_columns();
  values.push_back(WordLiteral(Type::kBigint, first));
  return builder.Project(ranked, values);
}

}  // namespace weir::planner
