// Window functions, and GROUP BY with and without them.

#include <algorithm>
#include <utility>

#include "common/graph/slicing.h"
#include "planner/binder/aggregates.h"
#include "planner/optimizer/rewriter.h"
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
  if (shape.by_clock) {
    window.set_time(proto::Window::PROCESSING);
    window.mutable_triggers(0)->set_kind(proto::Trigger::PROCESSING_TIME);
    if (shape.shape != proto::Window::SESSION) window.set_timezone(shape.timezone);
  }
  return window;
}

bool TakesRetractions(const proto::Aggregate& aggregate) {
  return !aggregate.has_plugin() || aggregate.plugin().function().retracts();
}

bool SameSet(const Expressions& left, const Expressions& right) {
  const auto within = [](const Expressions& some, const Expressions& all) {
    return std::ranges::all_of(
        some, [&](const Expression& each) { return FindExpression(all, each).has_value(); });
  };
  return within(left, right) && within(right, left);
}

std::optional<Expression> BoundAmong(Bound bound, const Expressions& values,
                                     const Relation& relation) {
  for (const Expression& value : values) {
    if (value.has_column() && relation.columns[value.column()].bound == bound) return value;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Expression> WindowEndAmong(const Expressions& values, const Relation& relation) {
  const std::optional<Expression> start = BoundAmong(Bound::kStart, values, relation);
  std::optional<Expression> end = BoundAmong(Bound::kEnd, values, relation);
  if (!start || !end || !relation.updated_by.empty()) return std::nullopt;
  const WindowShape& shape = relation.columns[end->column()].window;
  if (shape.by_clock || shape != relation.columns[start->column()].window) return std::nullopt;
  return end;
}

Expression LastMoment(const Expression& end, const Algebra& algebra) {
  return algebra.Call("-", {end, Milliseconds(1)});
}

// `values` end with a window's start and end, as local times or instants. Makes those local, and
// adds its window_time, of the type of `time`.
RelationPtr Algebra::WithBounds(const RelationPtr& input, Expressions values,
                                const WindowShape& shape, const Attribute& time) const {
  std::vector<Attribute> columns;
  for (size_t i = 0; i + 2 < values.size(); ++i) {
    columns.push_back(input->Describe(values[i]));
    columns.back() = {columns.back().name, columns.back().type};
  }
  const Type last = time.type.kind();
  values.push_back(Cast(LastMoment(values.back(), *this), last));
  for (Expression& bound : std::span(values).last(3).first(2)) {
    bound = Cast(bound, Type::kTimestamp);
  }
  columns.push_back({"window_start", Type::kTimestamp, {}, Bound::kStart, shape});
  columns.push_back({"window_end", Type::kTimestamp, {}, Bound::kEnd, shape});
  columns.push_back({"window_time", last, time.time, Bound::kLast, shape});
  return Calculate(input, {.select = std::move(values)}, std::move(columns));
}

RelationPtr Algebra::AssignWindows(const RelationPtr& input, int time_column, WindowShape shape,
                                   const Expressions& partition, const std::string& table) const {
  const Attribute& time = input->columns[time_column];
  if (time.time == Attribute::Time::kNone) {
    Refuse(
        "a window needs a time attribute, and {} is not one. That is a column with a WATERMARK or "
        "from PROCTIME(), selected as it is; GROUP BY and a regular join leave none",
        Quoted(time.name));
  }
  if (!input->updated_by.empty()) {
    Refuse("windows over rows that are updated, here by {}, are not supported", input->updated_by);
  }
  shape.by_clock = time.time == Attribute::Time::kProcessing;
  if (time.type.kind() == Type::kTimestampLtz) shape.timezone = settings_.timezone;
  const Relation::Windows windows{input, time_column, shape, partition, table};

  RelationPtr rows = input;
  Expressions values = input->all_columns();
  const Expression local = Cast(input->column(time_column), Type::kTimestamp);
  const Expression size = Milliseconds(shape.size_ms);
  const Expression offset = Milliseconds(shape.offset_ms);
  Expression start = CallOf("window start", Type::kTimestamp, {local, size, offset});
  Expression end = Call("+", {start, size});
  proto::Unnest spread;
  if (shape.shape == proto::Window::SESSION && diagnostics_->ok()) {
    // A row's session is known only when that closes. Until then its rows are collected.
    proto::Aggregate collected;
    collected.set_function(proto::Aggregate::ARRAY_AGG);
    *collected.add_arguments() = CallOf("row", Type::RowOf(input->schema()), values);
    *collected.mutable_type() = ToProto(Type::ArrayOf(Type::RowOf(input->schema())));
    rows = WindowAggregation(input, windows, partition, {collected});
    const int width = rows->width();
    *spread.mutable_collection() = rows->column(width - 4);
    start = rows->column(width - 3);
    end = Call("+", {rows->column(width - 1), Milliseconds(1)});
    rows = Unnest(rows, spread);
    for (Expression& value : values) value = Shift(value, width);
  } else if (shape.size_ms != shape.slide_ms) {
    const bool cumulative = shape.shape == proto::Window::CUMULATIVE;
    const Expression slide = Milliseconds(shape.slide_ms);
    *spread.mutable_collection() =
        CallOf(cumulative ? "cumulate ends" : "hop ends", Type::ArrayOf(Type::kTimestamp),
               {local, size, slide, offset});
    rows = Unnest(input, spread);
    end = rows->column(input->width());
    start = cumulative
                ? CallOf("window start", Type::kTimestamp, {LastMoment(end, *this), size, offset})
                : Call("-", {end, size});
  }
  values.insert(values.end(), {start, end});
  rows = WithBounds(rows, std::move(values), shape, time);
  if (shape.size_ms / shape.slide_ms > kMostCopies) {
    rows = Make({.operation = Relation::Refusal{fmt::format(
                     "this would repeat each row more than {} times; only a GROUP BY of "
                     "window_start and window_end, which uses them nowhere else, takes more",
                     kMostCopies)},
                 .columns = rows->columns});
  }
  return Make({.operation = windows, .inputs = {rows}, .columns = rows->columns});
}

RelationPtr Algebra::Aggregation(const RelationPtr& input, Relation::Step step,
                                 const Aggregates& aggregates) const {
  Relation relation{.inputs = {input}, .key = ColumnSet()};
  for (const Expression& key : step.sides[0].keys) {
    relation.key->insert(relation.width());
    relation.columns.push_back({input->Describe(key).name, TypeOf(key)});
  }
  if (step.spec.has_window()) {
    proto::Window& window = *step.spec.mutable_window();
    window.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
    window.set_sliced(CanSlice(window));
    const bool local = window.time() == proto::Window::EVENT && window.session_timezone().empty();
    const Type bound = local ? Type::kTimestamp : Type::kTimestampLtz;
    relation.columns.insert(relation.columns.end(),
                            {{"window_start", bound}, {"window_end", bound}});
    relation.key.reset();
  } else {
    proto::GroupAggregate& spec = *step.spec.mutable_group_aggregate();
    spec.mutable_aggregates()->Add(aggregates.begin(), aggregates.end());
    spec.set_ttl_ms(settings_.state_ttl_ms);
    spec.set_mini_batch(settings_.mini_batch);
    relation.updated_by = input->updated_by;
    if (relation.updated_by.empty() && !aggregates.empty()) {
      relation.updated_by = "an aggregation without a window";
    }
    relation.paired = true;
  }
  const ColumnNames names = NamesOf(input->schema());
  for (const proto::Aggregate& aggregate : aggregates) {
    relation.columns.push_back({SpellAggregate(aggregate, names), FromProto(aggregate.type())});
    if (!input->updated_by.empty() && !TakesRetractions(aggregate)) {
      Refuse("{} cannot take back a row, and its input is updated by {}", NameOf(aggregate),
             input->updated_by);
    }
  }
  relation.operation = std::move(step);
  return Make(std::move(relation));
}

// `input` ends with the columns of `windows.rows`. The result has the keys, the aggregates, and the
// three columns of the window.
RelationPtr Algebra::WindowAggregation(const RelationPtr& input, const Relation::Windows& windows,
                                       const Expressions& keys,
                                       const Aggregates& aggregates) const {
  Relation::Step step{.sides = {{.keys = keys}},
                      .table = windows.table,
                      .table_columns = input->width() - windows.rows->width()};
  *step.spec.mutable_window() = SpecOf(windows.shape);
  if (!windows.shape.by_clock) {
    const Expression time = input->column(step.table_columns + windows.time_column);
    const bool elapses = windows.shape.shape == proto::Window::SESSION;
    *(elapses ? step.spec.mutable_window()->mutable_session_timezone() : &step.timezone) =
        windows.shape.timezone;
    step.sides[0].time = step.timezone.empty() ? time : Cast(time, Type::kTimestamp);
  }
  const RelationPtr result = Aggregation(input, std::move(step), aggregates);
  Expressions values = result->all_columns();
  const auto bounds = values.begin() + std::ssize(keys);
  std::rotate(bounds, bounds + 2, values.end());
  return WithBounds(result, std::move(values), windows.shape,
                    windows.rows->columns[windows.time_column]);
}

// Where the windows' bounds are nothing but keys, rows need not be repeated for each of their
// windows, and the window operator assigns them itself. Null if that is not so here.
RelationPtr Algebra::AggregateOverWindows(const RelationPtr& input, const Expressions& keys,
                                          Aggregates aggregates) const {
  const auto* between = input->as<Calculation>();
  const auto* windows = (between != nullptr ? input->inputs[0] : input)->as<Relation::Windows>();
  if (windows == nullptr) return nullptr;
  const int width = windows->rows->width();
  Calculation before = between != nullptr ? *between : Calculation{.select = input->all_columns()};
  const auto of_rows = [&](const Expression& each) { return ReadsOnly(each, 0, width); };

  Expressions own_keys;
  Expressions own_keys_below;
  ColumnSet bounds;
  bool fits = std::ranges::all_of(before.where, of_rows);
  for (const Expression& key : keys) {
    const Expression below = Substitute(key, before.select);
    if (of_rows(below)) {
      own_keys.push_back(key);
      own_keys_below.push_back(below);
    } else {
      fits &= below.has_column();
      bounds.insert(below.column() - width);
    }
  }
  for (proto::Aggregate& aggregate : aggregates) {
    VisitExpressions(aggregate,
                     [&](Expression& each) { fits &= of_rows(Substitute(each, before.select)); });
  }
  if (windows->shape.shape == proto::Window::SESSION) {
    fits &= SameSet(own_keys_below, windows->partition);
  }
  if (!fits || !bounds.contains(0) || !bounds.contains(1)) return nullptr;

  const Expressions select = before.select;
  std::vector<Attribute> columns = input->columns;
  for (Expression& value : before.select) {
    if (!of_rows(value)) value = NullLiteral(TypeOf(value));
  }
  for (int i = 0; i < width; ++i) {
    before.select.push_back(windows->rows->column(i));
    columns.push_back(windows->rows->columns[i]);
  }
  const RelationPtr rows =
      Calculate(Filter(windows->rows, before.where), {.select = before.select}, std::move(columns));
  const RelationPtr result = WindowAggregation(rows, *windows, own_keys, aggregates);

  Expressions values;
  const int first_bound = result->width() - 3;
  for (const Expression& key : keys) {
    const std::optional<int> own = FindExpression(own_keys, key);
    values.push_back(
        result->column(own ? *own : first_bound + select[key.column()].column() - width));
  }
  for (int i = static_cast<int>(own_keys.size()); i < first_bound; ++i) {
    values.push_back(result->column(i));
  }
  return Project(result, values);
}

RelationPtr Algebra::Aggregate(const RelationPtr& input, const Expressions& keys,
                               const Aggregates& aggregates) const {
  Relation::Step step{.sides = {{.keys = keys}}};
  if (!diagnostics_->ok()) return Aggregation(input, std::move(step), aggregates);
  if (RelationPtr merged = AggregateOverWindows(input, keys, aggregates)) return merged;
  const std::optional<Expression> end = WindowEndAmong(keys, *input);
  const std::optional<Expression> start = BoundAmong(Bound::kStart, keys, *input);
  if (start && input->Describe(*start).window.by_clock && BoundAmong(Bound::kEnd, keys, *input)) {
    Refuse(
        "on processing time, a window's bounds are supported only as keys of a GROUP BY straight "
        "over it");
  }
  if (!end) return Aggregation(input, std::move(step), aggregates);

  // The rows know their windows already. Those are keys, and each closes at its last millisecond.
  *step.spec.mutable_window() = SpecOf({.size_ms = 1, .slide_ms = 1});
  step.sides[0].time = LastMoment(*end, *this);
  step.timezone = input->columns[end->column()].window.timezone;
  const RelationPtr result = Aggregation(input, std::move(step), aggregates);
  Expressions values = result->all_columns();
  std::vector<Attribute> columns = result->columns;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const Attribute key = input->Describe(keys[i]); key.bound != Bound::kNone) columns[i] = key;
  }
  const auto own_bounds = std::ssize(keys);
  values.erase(values.begin() + own_bounds, values.begin() + own_bounds + 2);
  columns.erase(columns.begin() + own_bounds, columns.begin() + own_bounds + 2);
  return Calculate(result, {.select = std::move(values)}, std::move(columns));
}

RelationPtr Algebra::FilterAggregation(const RelationPtr& input, Expressions& conditions) const {
  const Expressions& keys = input->as<Relation::Step>()->sides[0].keys;
  if (keys.empty() || !std::ranges::all_of(keys, expr::IsDeterministic)) return input;
  Expressions rest = conditions;
  Expressions of_keys = Extract(rest, [&](const Expression& each) {
    return ReadsOnly(each, 0, static_cast<int>(keys.size()));
  });
  if (of_keys.empty()) return input;
  for (Expression& each : of_keys) each = Substitute(each, keys);
  Relation narrowed = *input;
  narrowed.inputs[0] = Filter(input->inputs[0], of_keys);
  if (narrowed.inputs[0]->updated_by != input->inputs[0]->updated_by) return input;
  conditions = std::move(rest);
  return At(input->place).Make(std::move(narrowed));
}

}  // namespace weir::planner
