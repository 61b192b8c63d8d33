// Chooses the operators for window table functions, and for GROUP BY with and without windows.

#include <algorithm>
#include <utility>

#include "expr/aggregates/aggregate_function.h"
#include "expr/aggregates/slicing.h"
#include "planner/optimizer/choose_operators.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using Bound = Attribute::Bound;
using proto::Expression;

constexpr int64_t kMostCopies = 2000;

Expression Milliseconds(int64_t count) { return WordLiteral(Type::kInterval, count); }

proto::Window SpecOf(const WindowShape& shape) {
  proto::Window window;
  window.set_shape(shape.shape);
  if (shape.shape == proto::Window::SESSION) {
    *window.mutable_gap_ms() = WordLiteral(Type::kBigint, shape.size_ms);
  } else {
    window.set_size_ms(shape.size_ms);
    window.set_slide_ms(shape.slide_ms);
    window.set_offset_ms(shape.offset_ms);
  }
  window.add_triggers();
  if (shape.processing_time) {
    window.set_time(proto::Window::PROCESSING);
    window.mutable_triggers(0)->set_kind(proto::Trigger::PROCESSING_TIME);
    if (shape.shape != proto::Window::SESSION) window.set_timezone(shape.timezone);
  }
  return window;
}

std::optional<Expression> BoundAmong(Bound bound, const Expressions& values,
                                     const Relation& relation) {
  for (const Expression& value : values) {
    if (value.has_column() && relation.columns[value.column()].bound == bound) return value;
  }
  return std::nullopt;
}

// Projects `values`, whose last two are a window's start and end. Those two become the TIMESTAMP
// columns window_start and window_end, and window_time is added with the type `time`.
RelationPtr WithBounds(RelationPtr input, Expressions values, const WindowShape& shape,
                       const Type& time, const PlanBuilder& builder) {
  std::vector<Attribute> columns;
  for (size_t i = 0; i + 2 < values.size(); ++i) {
    columns.push_back({input->Describe(values[i]).name, TypeOf(values[i])});
  }
  values.push_back(builder.Cast(LastMillisecond(values.back(), builder), time.kind()));
  for (Expression& bound : std::span(values).last(3).first(2)) {
    bound = builder.Cast(bound, Type::kTimestamp);
  }
  const auto kind = shape.processing_time ? Attribute::Time::kProcessing : Attribute::Time::kEvent;
  columns.push_back({"window_start", Type::kTimestamp, {}, Bound::kStart, shape});
  columns.push_back({"window_end", Type::kTimestamp, {}, Bound::kEnd, shape});
  columns.push_back({"window_time", time.kind(), kind, Bound::kTime, shape});
  return builder.ProjectAs(input, std::move(values), std::move(columns));
}

// Completes `op`, which has its keys. If it has a window, the columns are the keys, the window's
// start and end, and the aggregates. Otherwise it becomes a group aggregation.
RelationPtr AddAggregation(RelationPtr input, Relation::Operator op,
                           const Relation::Aggregate& logical, const PlanBuilder& builder) {
  const Aggregates& aggregates = logical.aggregates;
  Relation relation{.inputs = {input}, .key = ColumnSet()};
  for (const Expression& key : op.sides[0].keys) {
    relation.key->insert(relation.width());
    relation.columns.push_back({input->Describe(key).name, TypeOf(key)});
  }
  if (op.spec.has_window()) {
    proto::Window& window = *op.spec.mutable_window();
    window.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
    window.set_sliced(expr::CanSlice(window));
    const bool local = window.time() == proto::Window::EVENT && window.session_timezone().empty();
    const Type bound = local ? Type::kTimestamp : Type::kTimestampLtz;
    relation.columns.insert(relation.columns.end(),
                            {{"window_start", bound}, {"window_end", bound}});
    relation.key.reset();
  } else {
    proto::GroupAggregate& spec = *op.spec.mutable_group_aggregate();
    spec.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
    spec.set_ttl_ms(logical.ttl_ms);
    spec.set_mini_batch(builder.provenance().mini_batch);
    relation.updated_by = input->updated_by;
    if (!relation.is_updating() && !aggregates.empty()) {
      relation.updated_by = "an aggregation without a window";
    }
    relation.paired_updates = true;
  }
  AddAggregateColumns(aggregates, *input, relation.columns);
  for (const proto::Aggregate& aggregate : aggregates) {
    if (input->is_updating() && !expr::IsRetractable(aggregate)) {
      builder.Refuse("{} cannot retract a row, and its input is updated by {}", NameOf(aggregate),
                     input->updated_by);
    }
  }
  relation.operation = std::move(op);
  return AddOperator(std::move(relation), builder);
}

// The window operator assigns rows to `logical.windows` itself.
RelationPtr AggregateFusedWindows(const Relation::Aggregate& logical, RelationPtr input,
                                  const PlanBuilder& builder) {
  const Relation::Windows& windows = *logical.windows;
  Relation::Operator op{.sides = {{.keys = logical.keys}},
                        .table = windows.table,
                        .table_columns = input->width() - logical.window_input_width};
  *op.spec.mutable_window() = SpecOf(windows.shape);
  const Expression time = input->column(op.table_columns + windows.time_column);
  if (!windows.shape.processing_time) {
    // A session's gap is elapsed time. Other windows follow the local clock.
    const bool is_session = windows.shape.shape == proto::Window::SESSION;
    *(is_session ? op.spec.mutable_window()->mutable_session_timezone() : &op.timezone) =
        windows.shape.timezone;
    op.sides[0].time = op.timezone.empty() ? time : builder.Cast(time, Type::kTimestamp);
  }
  const RelationPtr result = AddAggregation(input, std::move(op), logical, builder);
  Expressions values = result->all_columns();
  const auto bounds = values.begin() + std::ssize(logical.keys);
  std::rotate(bounds, bounds + 2, values.end());
  return WithBounds(result, std::move(values), windows.shape, TypeOf(time), builder);
}

// The input has its window columns already, and they are among the keys. A tumbling window of one
// millisecond, placed at `end` minus 1 ms, then fires each group when its real window ends.
RelationPtr AggregateAssignedWindows(const Relation::Aggregate& logical, RelationPtr input,
                                     const Expression& end, const PlanBuilder& builder) {
  const Expressions& keys = logical.keys;
  Relation::Operator op{.sides = {{keys, LastMillisecond(end, builder)}},
                        .timezone = input->columns[end.column()].window.timezone};
  *op.spec.mutable_window() = SpecOf({.size_ms = 1, .slide_ms = 1});
  const RelationPtr result = AddAggregation(input, std::move(op), logical, builder);
  Expressions values = result->all_columns();
  std::vector<Attribute> columns = result->columns;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const Attribute key = input->Describe(keys[i]); key.bound != Bound::kNone) columns[i] = key;
  }
  const auto own_bounds = std::ssize(keys);
  values.erase(values.begin() + own_bounds, values.begin() + own_bounds + 2);
  columns.erase(columns.begin() + own_bounds, columns.begin() + own_bounds + 2);
  return builder.ProjectAs(result, std::move(values), std::move(columns));
}

}  // namespace

std::optional<Expression> WindowEndAmong(const Expressions& values, const Relation& relation) {
  const std::optional<Expression> start = BoundAmong(Bound::kStart, values, relation);
  std::optional<Expression> end = BoundAmong(Bound::kEnd, values, relation);
  if (!start || !end || relation.is_updating()) return std::nullopt;
  const WindowShape& shape = relation.columns[end->column()].window;
  if (shape.processing_time || shape != relation.columns[start->column()].window) {
    return std::nullopt;
  }
  return end;
}

Expression LastMillisecond(const Expression& end, const PlanBuilder& builder) {
  return builder.Call("-", {end, Milliseconds(1)});
}

Relation::Windows ResolveWindowTime(Relation::Windows windows, const Relation& input,
                                    const PlanBuilder& builder) {
  const Attribute& time = input.columns[windows.time_column];
  if (time.time == Attribute::Time::kNone) builder.RefuseWindowTime(time);
  if (input.is_updating()) {
    builder.Refuse("windows over rows that are updated, here by {}, are not supported",
                   input.updated_by);
  }
  windows.shape.processing_time = time.time == Attribute::Time::kProcessing;
  return windows;
}

RelationPtr AssignWindows(const Relation::Windows& logical, RelationPtr input,
                          const PlanBuilder& builder) {
  const Relation::Windows windows = ResolveWindowTime(logical, *input, builder);
  if (!builder.diagnostics().ok()) return nullptr;
  const WindowShape& shape = windows.shape;
  const Expression time = input->column(windows.time_column);

  RelationPtr rows = input;
  Expressions values = input->all_columns();
  const Expression local = builder.Cast(time, Type::kTimestamp);
  const Expression size = Milliseconds(shape.size_ms);
  const Expression offset = Milliseconds(shape.offset_ms);
  Expression start = CallOf("window start", Type::kTimestamp, {local, size, offset});
  Expression end = builder.Call("+", {start, size});
  proto::Unnest unnest;
  if (shape.shape == proto::Window::SESSION) {
    // A row's session is known only when it ends. So collect its rows, and then unnest them.
    proto::Aggregate collected;
    collected.set_function(proto::Aggregate::ARRAY_AGG);
    *collected.add_arguments() = CallOf("row", Type::RowOf(input->schema()), values);
    *collected.mutable_type() = ToProto(Type::ArrayOf(Type::RowOf(input->schema())));
    rows = AggregateFusedWindows({.keys = windows.partition,
                                  .aggregates = {collected},
                                  .windows = windows,
                                  .window_input_width = input->width()},
                                 input, builder);
    const int width = rows->width();
    *unnest.mutable_collection() = rows->column(width - 4);
    start = rows->column(width - 3);
    end = builder.Call("+", {rows->column(width - 1), Milliseconds(1)});
    rows = builder.Unnest(rows, unnest);
    for (Expression& value : values) value = Shift(value, width);
  } else if (shape.size_ms != shape.slide_ms) {
    // Each row is repeated for each of its windows.
    const bool cumulative = shape.shape == proto::Window::CUMULATIVE;
    *unnest.mutable_collection() =
        CallOf(cumulative ? "cumulate ends" : "hop ends", Type::ArrayOf(Type::kTimestamp),
               {local, size, Milliseconds(shape.slide_ms), offset});
    rows = builder.Unnest(input, unnest);
    end = rows->column(input->width());
    start = cumulative ? CallOf("window start", Type::kTimestamp,
                                {LastMillisecond(end, builder), size, offset})
                       : builder.Call("-", {end, size});
  }
  values.insert(values.end(), {start, end});
  rows = WithBounds(rows, std::move(values), shape, TypeOf(time), builder);
  if (shape.size_ms / shape.slide_ms <= kMostCopies) {
    return builder.Add({Relation::Shared(), {rows}, rows->columns});
  }
  return builder.Add({.operation = Relation::Unsupported{fmt::format(
                          "this would repeat each row more than {} times; only a GROUP BY of "
                          "window_start and window_end, which uses them nowhere else, takes more",
                          kMostCopies)},
                      .columns = rows->columns});
}

RelationPtr ChooseAggregation(const Relation::Aggregate& logical, RelationPtr input,
                              const PlanBuilder& builder) {
  if (logical.windows) return AggregateFusedWindows(logical, input, builder);
  if (const std::optional<Expression> end = WindowEndAmong(logical.keys, *input)) {
    return AggregateAssignedWindows(logical, input, *end, builder);
  }
  const std::optional<Expression> start = BoundAmong(Bound::kStart, logical.keys, *input);
  if (start && input->Describe(*start).window.processing_time &&
      BoundAmong(Bound::kEnd, logical.keys, *input)) {
    builder.Refuse(
        "on processing time, a window's bounds are supported only as keys of a GROUP BY straight "
        "over it");
  }
  const RelationPtr groups = AddAggregation(input, {.sides = {{logical.keys}}}, logical, builder);
  if (logical.group_window_place && groups->is_updating()) {
    builder.At(*logical.group_window_place)
        .Refuse("this window has no time attribute after the subquery in WHERE");
  }
  return groups;
}

}  // namespace weir::planner
