// OVER, and ROW_NUMBER with what a bound on it makes: Top-N and deduplication.

#include <algorithm>
#include <limits>
#include <utility>

#include "planner/binder/aggregates.h"
#include "planner/optimizer/rewriter.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Time = Attribute::Time;

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

// The kind of time that `order` is by, if it is by one time attribute alone.
Time OrderingTime(const Relation& input, const Expressions& order) {
  return order.size() == 1 ? input.Describe(order[0]).time : Time::kNone;
}

// Empty if rows can be aggregated in the order of `frame`.
std::string WhyNoOver(const Relation& input, const Algebra::Frame& frame) {
  if (!input.updated_by.empty()) {
    return fmt::format("its input is updated by {}", input.updated_by);
  }
  if (OrderingTime(input, frame.order) == Time::kNone || frame.directions[0].descending()) {
    return "on a stream, the order must be by one time attribute, ascending";
  }
  return "";
}

// Narrows [first, last] by `condition`, if that compares the column `number` with a constant.
bool Narrow(const Expression& condition, int number, int64_t& first, int64_t& last) {
  if (condition.call().arguments_size() != 2) return false;
  const bool mirrored = condition.call().arguments(0).has_literal();
  const Expression& column = condition.call().arguments(mirrored ? 1 : 0);
  const Expression& constant = condition.call().arguments(mirrored ? 0 : 1);
  if (!column.has_column() || column.column() != number || !constant.literal().has_integer()) {
    return false;
  }
  const std::string& test = condition.call().function();
  if (test != "=" && test != "<" && test != "<=" && test != ">" && test != ">=") return false;
  const int64_t value = std::clamp<int64_t>(constant.literal().integer(), -1, kUnbounded - 2);
  const int strict = test.ends_with('=') ? 0 : 1;
  const bool upper = (test[0] == '<') != mirrored;
  if (test == "=" || upper) last = std::min(last, value - strict);
  if (test == "=" || !upper) first = std::max(first, value + strict);
  return true;
}

std::optional<ColumnSet> AsKey(const Expressions& partition) {
  ColumnSet key;
  for (const Expression& value : partition) {
    if (!value.has_column()) return std::nullopt;
    key.insert(value.column());
  }
  return key;
}

// Rows wait in state, so their times may be behind the watermark when they come out.
void ForgetTimes(bool keep_window, std::vector<Attribute>& columns) {
  for (Attribute& column : columns) {
    if (!keep_window || column.bound == Attribute::Bound::kNone)
      column = {column.name, column.type};
  }
}

}  // namespace

RelationPtr Algebra::Over(const RelationPtr& input, const Frame& frame,
                          const Aggregates& aggregates) const {
  Relation::Step step{.sides = {{.keys = frame.partition}}};
  proto::Over& spec = *step.spec.mutable_over();
  if (const std::string why = WhyNoOver(*input, frame); !why.empty()) {
    Refuse("{} cannot be computed: {}", aggregates.empty() ? "ORDER BY without LIMIT" : "this OVER",
           why);
  } else if (OrderingTime(*input, frame.order) == Time::kEvent) {
    spec.set_by_event_time(true);
    step.sides[0].time = frame.order[0];
  }
  spec.set_range(frame.range);
  if (frame.preceding) spec.set_preceding(*frame.preceding);
  spec.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
  spec.set_ttl_ms(settings_.state_ttl_ms);

  Relation relation = Carrying(input, std::move(step));
  const ColumnNames names = NamesOf(input->schema());
  for (int i = 0; i < relation.width(); ++i) {
    Attribute& column = relation.columns[i];
    const bool orders = FindExpression(frame.order, input->column(i)).has_value();
    if (!orders && column.time == Time::kEvent) column.time = Time::kNone;
  }
  for (const proto::Aggregate& aggregate : aggregates) {
    relation.columns.push_back({SpellAggregate(aggregate, names), FromProto(aggregate.type())});
    if (frame.preceding && aggregate.has_plugin() && !aggregate.plugin().function().retracts()) {
      Refuse("{} cannot take back a row, as a frame with a bound needs; give it a Retract",
             NameOf(aggregate));
    }
  }
  return Make(std::move(relation));
}

RelationPtr Algebra::Number(const RelationPtr& input, const Frame& frame) const {
  RelationPtr unbounded;
  if (const std::string why = WhyNoOver(*input, frame); why.empty()) {
    proto::Aggregate count;
    *count.mutable_type() = ToProto(Type(Type::kBigint));
    unbounded = Over(input, {frame.partition, frame.order, frame.directions, false}, {count});
  } else {
    Relation refusal{.operation = Relation::Refusal{fmt::format(
                         "ROW_NUMBER needs a bound in the query around it, as in WHERE rn <= 10. "
                         "Without one it cannot be computed: {}",
                         why)},
                     .columns = input->columns};
    refusal.columns.push_back({"row_number()", Type::kBigint});
    unbounded = Make(std::move(refusal));
  }
  return Make({.operation = Relation::Numbered{input, frame.partition, frame.order,
                                               frame.directions, frame.limit},
               .inputs = {unbounded},
               .columns = unbounded->columns,
               .updated_by = input->updated_by});
}

RelationPtr Algebra::FilterNumbered(const RelationPtr& input, Expressions& conditions) const {
  int64_t first = 1;
  int64_t last = kUnbounded;
  Expressions rest = conditions;
  Extract(rest,
          [&](const Expression& each) { return Narrow(each, input->width() - 1, first, last); });
  if (last == kUnbounded) return input;
  // An empty range keeps its conditions, which then let nothing through.
  if (first <= last) conditions = std::move(rest);
  return At(input->place).Rank(*input->as<Relation::Numbered>(), first, std::max(first, last));
}

RelationPtr Algebra::Rank(const Relation::Numbered& numbered, int64_t first, int64_t last) const {
  const RelationPtr& input = numbered.rows;
  const Time time = OrderingTime(*input, numbered.order);
  const bool latest = time != Time::kNone && numbered.directions[0].descending();
  const std::optional<Expression> window_end = WindowEndAmong(numbered.partition, *input);
  Relation relation = Carrying(input, {.sides = {{.keys = numbered.partition}}});
  auto& step = std::get<Relation::Step>(relation.operation);

  if (!window_end && !numbered.limit && last == 1 && time != Time::kNone &&
      input->updated_by.empty()) {
    proto::Deduplicate& spec = *step.spec.mutable_deduplicate();
    spec.set_keep_last(latest);
    spec.set_by_event_time(time == Time::kEvent);
    spec.set_ttl_ms(settings_.state_ttl_ms);
    spec.set_mini_batch(settings_.mini_batch);
    if (time == Time::kEvent) step.sides[0].time = numbered.order[0];
    if (latest) relation.updated_by = "keeping the last row of each key";
    relation.paired = true;
  } else {
    proto::Rank& spec = *step.spec.mutable_rank();
    spec.set_first(first);
    spec.set_last(last);
    spec.set_ttl_ms(settings_.state_ttl_ms);
    if (time != Time::kProcessing) {
      step.order = numbered.order;
      spec.mutable_order()->Add(numbered.directions.begin(), numbered.directions.end());
    }
    if (window_end) {
      spec.set_windowed(true);
      step.sides[0].time = LastMoment(*window_end, *this);
      step.timezone = input->columns[window_end->column()].window.timezone;
    } else if (relation.updated_by.empty() && (!step.order.empty() || latest)) {
      relation.updated_by = "a Top-N";
    }
    // After a window function the rows' own time is no attribute, but it still deduplicates.
    const bool window_keeps_last = window_end && last == 1 && numbered.order.size() == 1 &&
                                   TypeOf(numbered.order[0]).is_timestamp() &&
                                   numbered.directions[0].descending();
    spec.set_later_wins((latest && time == Time::kProcessing) || window_keeps_last);
    ForgetTimes(spec.windowed(), relation.columns);
  }

  const Attribute number{"row_number()", Type::kBigint};
  if (first != last) {
    relation.columns.push_back(number);
    return Make(std::move(relation));
  }
  relation.key = AsKey(numbered.partition);
  const RelationPtr ranked = Make(std::move(relation));
  Expressions values = ranked->all_columns();
  values.push_back(WordLiteral(number.type, first));
  return Project(ranked, values);
}

}  // namespace weir::planner
