// Joins: their keys, and which of the four kinds their conditions make them.

#include <algorithm>
#include <array>
#include <utility>

#include "planner/optimizer/rewriter.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Time = Attribute::Time;
using Spec = proto::Join;

bool PadsLeft(Spec::Type type) { return type == Spec::RIGHT || type == Spec::FULL; }
bool PadsRight(Spec::Type type) { return type == Spec::LEFT || type == Spec::FULL; }
bool Pairs(Spec::Type type) { return type != Spec::SEMI && type != Spec::ANTI; }

// Whether `conditions` drop every row in which those columns are padding.
bool DropPadding(const Expressions& conditions, int begin, int end) {
  return std::ranges::any_of(conditions, [&](const Expression& condition) {
    const bool not_null =
        IsCall(condition, "not", 1) && IsCall(condition.call().arguments(0), "is null", 1);
    return IsNullWith(not_null ? condition.call().arguments(0).call().arguments(0) : condition,
                      begin, end);
  });
}

// The two sides of a join, and the conditions that have not found a better use yet.
class JoinAnalysis {
 public:
  JoinAnalysis(Spec::Type type, RelationPtr left, RelationPtr right, const Expressions& conditions)
      : left_(std::move(left)),
        right_(std::move(right)),
        step_{.sides = {{}, {}}, .conditions = conditions},
        rest_(conditions),
        columns_(left_->columns) {
    spec().set_type(type);
    columns_.insert(columns_.end(), right_->columns.begin(), right_->columns.end());
  }

  Relation::Step& step() { return step_; }
  Spec& spec() { return *step_.spec.mutable_join(); }
  Relation::Step::Side& side(int index) { return step_.sides[index]; }

  // Turns equalities between the sides into keys, if `wanted` takes their right half.
  void FindKeys(const std::function<bool(const Expression&)>& wanted) {
    Extract(rest_, [&](const Expression& condition) {
      const bool nulls_match = IsCall(condition, "not", 1) &&
                               IsCall(condition.call().arguments(0), "is distinct from", 2);
      if (!nulls_match && !IsCall(condition, "=", 2)) return false;
      const auto& halves = (nulls_match ? condition.call().arguments(0) : condition).call();
      const int first = IsOfLeft(halves.arguments(0)) ? 0 : 1;
      const Expression& left = halves.arguments(first);
      const Expression right = Shift(halves.arguments(1 - first), -left_->width());
      if (!IsOfLeft(left) || ColumnsOf(right).empty() || !ReadsOnly(right, 0, right_->width()) ||
          TypeOf(left) != TypeOf(right) || !wanted(right)) {
        return false;
      }
      side(0).keys.push_back(left);
      side(1).keys.push_back(right);
      spec().add_nulls_match(nulls_match);
      return true;
    });
  }

  bool FindWindows(const Algebra& algebra) {
    const std::optional<Expression> left = WindowEndAmong(side(0).keys, *left_);
    const std::optional<Expression> right = WindowEndAmong(side(1).keys, *right_);
    if (!left || !right ||
        FindExpression(side(0).keys, *left) != FindExpression(side(1).keys, *right)) {
      return false;
    }
    const std::string& timezone = left_->columns[left->column()].window.timezone;
    if (timezone != right_->columns[right->column()].window.timezone) return false;
    spec().mutable_windowed();
    step_.timezone = timezone;
    side(0).time = LastMoment(*left, algebra);
    side(1).time = LastMoment(*right, algebra);
    KeepTimes([](const Attribute& column, int) { return column.bound != Attribute::Bound::kNone; });
    return true;
  }

  bool FindInterval() {
    if (!left_->updated_by.empty() || !right_->updated_by.empty() || !Pairs(spec().type())) {
      return false;
    }
    Bounds bounds;
    Expressions rest = rest_;
    Extract(rest, [&](const Expression& condition) { return Narrow(condition, bounds); });
    // Equal times are a key already, and bound the rows as well.
    for (size_t i = 0; i < side(0).keys.size(); ++i) {
      Narrow(CallOf("=", Type::kBoolean, {side(0).keys[i], Shift(side(1).keys[i], left_->width())}),
             bounds);
    }
    if (!bounds.lower_ms || !bounds.upper_ms) return false;
    Spec::Interval& interval = *spec().mutable_interval();
    interval.set_lower_ms(*bounds.lower_ms);
    interval.set_upper_ms(*bounds.upper_ms);
    interval.set_by_clock(columns_[bounds.left].time == Time::kProcessing);
    if (!interval.by_clock()) {
      side(0).time = left_->column(bounds.left);
      side(1).time = right_->column(bounds.right - left_->width());
    }
    rest_ = std::move(rest);
    KeepTimes(
        [&](const Attribute&, int index) { return index == bounds.left || index == bounds.right; });
    return true;
  }

  // Columns stay times or bounds only if they pass `test`, and are never padded.
  void KeepTimes(const std::function<bool(const Attribute&, int index)>& test) {
    for (int index = 0; index < std::ssize(columns_); ++index) {
      Attribute& column = columns_[index];
      const bool padded = (index < left_->width() ? PadsLeft : PadsRight)(spec().type());
      if (padded || !test(column, index)) column = {column.name, column.type};
    }
  }

  Relation Finish(std::string updated_by) && {
    if (!rest_.empty()) *spec().mutable_condition() = Conjunction(rest_);
    if (!Pairs(spec().type())) columns_.resize(left_->width());
    return {.operation = std::move(step_),
            .inputs = {left_, right_},
            .columns = std::move(columns_),
            .updated_by = std::move(updated_by)};
  }

 private:
  // A time attribute, moved by a constant.
  struct Moment {
    int column = 0;
    int64_t offset_ms = 0;
  };

  // On the time in the column `left` less that in `right`.
  struct Bounds {
    int left = -1;
    int right = -1;
    std::optional<int64_t> lower_ms;
    std::optional<int64_t> upper_ms;
  };

  bool IsOfLeft(const Expression& value) const {
    return !ColumnsOf(value).empty() && ReadsOnly(value, 0, left_->width());
  }

  std::optional<Moment> MomentOf(const Expression& value) const {
    if (value.has_column() && columns_[value.column()].time != Time::kNone) {
      return Moment{value.column()};
    }
    if (!value.has_call() || value.call().arguments().empty()) return std::nullopt;
    const Expression& first = value.call().arguments(0);
    std::optional<Moment> moment = MomentOf(first);
    if (!moment) return std::nullopt;
    // Between precisions of up to a millisecond, a cast only changes the type.
    const Type type = TypeOf(value);
    if (IsCall(value, "cast", 1) && type.kind() == TypeOf(first).kind() && type.precision() == 3) {
      return moment;
    }
    if (!IsCall(value, "+", 2) && !IsCall(value, "-", 2)) return std::nullopt;
    const Expression& interval = value.call().arguments(1);
    if (TypeOf(interval) != Type::kInterval || !interval.literal().has_integer()) {
      return std::nullopt;
    }
    moment->offset_ms += (IsCall(value, "+", 2) ? 1 : -1) * interval.literal().integer();
    return moment;
  }

  bool Narrow(const Expression& condition, Bounds& bounds) const {
    const std::string& test = condition.call().function();
    if (test != "=" && test != "<" && test != "<=" && test != ">" && test != ">=") return false;
    std::optional<Moment> left = MomentOf(condition.call().arguments(0));
    std::optional<Moment> right = MomentOf(condition.call().arguments(1));
    if (!left || !right) return false;
    const bool mirrored = left->column > right->column;
    if (mirrored) std::swap(left, right);
    if (left->column >= left_->width() || right->column < left_->width() ||
        columns_[left->column].time != columns_[right->column].time ||
        (bounds.left >= 0 && (bounds.left != left->column || bounds.right != right->column))) {
      return false;
    }
    bounds.left = left->column;
    bounds.right = right->column;
    const int64_t limit = right->offset_ms - left->offset_ms;
    const int strict = test.ends_with('=') ? 0 : 1;
    const bool upper = (test[0] == '<') != mirrored;
    if (test == "=" || upper) {
      bounds.upper_ms = std::min(limit - strict, bounds.upper_ms.value_or(limit));
    }
    if (test == "=" || !upper) {
      bounds.lower_ms = std::max(limit + strict, bounds.lower_ms.value_or(limit));
    }
    return true;
  }

  const RelationPtr left_;
  const RelationPtr right_;
  Relation::Step step_;
  Expressions rest_;
  std::vector<Attribute> columns_;  // Of both sides.
};

// Takes out the conditions on the columns [begin, begin + width), and numbers those from zero.
Expressions ExtractSide(Expressions& conditions, int begin, int width) {
  Expressions taken = Extract(
      conditions, [&](const Expression& each) { return ReadsOnly(each, begin, begin + width); });
  for (Expression& each : taken) each = Shift(each, -begin);
  return taken;
}

// A temporal join takes upserts as they come, since Normalize would date a deletion by the row that
// it deletes. Only where values may be left out does the join get a Normalize, of its own.
RelationPtr WithoutNormalize(const RelationPtr& relation, const Algebra& algebra) {
  const auto* step = relation->as<Relation::Step>();
  if (step != nullptr && step->spec.has_normalize()) {
    proto::Normalize spec = step->spec.normalize();
    if (!spec.has_placeholders()) return relation->inputs[0];
    spec.set_gives_upserts(true);
    return algebra.Normalize(relation->inputs[0], *relation->key, spec);
  }
  const auto* calculation = relation->as<Calculation>();
  if (calculation == nullptr) return relation;
  if (!calculation->where.empty() && !relation->updated_by.empty()) {
    algebra.Refuse(
        "a filter on the right side of a temporal join would hide the end of a version; put it in "
        "ON");
  }
  Relation copy = *relation;
  copy.gives_versions = true;
  copy.inputs[0] = WithoutNormalize(relation->inputs[0], algebra);
  return algebra.Make(std::move(copy));
}

}  // namespace

RelationPtr Algebra::Join(JoinType type, const RelationPtr& left, const RelationPtr& right,
                          const Expressions& conditions) const {
  Expressions rest = diagnostics_->ok() ? conditions : Expressions();
  Expressions of_left;
  Expressions of_right;
  if (!PadsRight(type) && type != Spec::ANTI) of_left = ExtractSide(rest, 0, left->width());
  if (!PadsLeft(type)) of_right = ExtractSide(rest, left->width(), right->width());

  // A filter can make a side update, by bounding its ROW_NUMBER.
  const std::array sides = {Filter(left, of_left), Filter(right, of_right)};
  JoinAnalysis join(type, sides[0], sides[1], rest);
  join.step().joins_subquery = joins_subquery_;
  join.FindKeys([](const Expression&) { return true; });
  if (join.FindWindows(*this) || join.FindInterval()) return Make(std::move(join).Finish(""));

  join.spec().mutable_regular()->set_left_ttl_ms(settings_.state_ttl_ms);
  join.spec().mutable_regular()->set_right_ttl_ms(right_ttl_ms_);
  join.KeepTimes([](const Attribute&, int) { return false; });
  std::string updated_by = sides[sides[0]->updated_by.empty() ? 1 : 0]->updated_by;
  if (updated_by.empty() && type != Spec::INNER && type != Spec::SEMI) {
    updated_by = type == Spec::ANTI ? "NOT IN, NOT EXISTS or EXCEPT" : "an outer join";
  }
  return Make(std::move(join).Finish(std::move(updated_by)));
}

RelationPtr Algebra::TemporalJoin(JoinType type, const RelationPtr& left, const RelationPtr& right,
                                  const Expressions& conditions, const Expression& time) const {
  const auto version = std::ranges::find(right->columns, Time::kEvent, &Attribute::time);
  if (type != Spec::INNER && type != Spec::LEFT) Refuse("a temporal join is INNER or LEFT");
  if (left->Describe(time).time == Time::kProcessing) {
    Refuse("lookup joins, and other joins AS OF a processing time, are not supported");
  } else if (left->Describe(time).time != Time::kEvent) {
    Refuse("AS OF takes the event time of the left side: its column with a WATERMARK");
  } else if (!right->key || version == right->columns.end()) {
    Refuse(
        "a table with versions needs a PRIMARY KEY and a WATERMARK, or is a view that keeps the "
        "last row of each key by event time");
  } else if (version->type.kind() != TypeOf(time).kind()) {
    Refuse("the two sides' event times must be of one type, and are {} and {}",
           TypeOf(time).ToSql(), version->type.ToSql());
  }
  if (!diagnostics_->ok()) return Join(type, left, right, conditions);

  JoinAnalysis join(type, left, WithoutNormalize(right, *this), conditions);
  ColumnSet missing = *right->key;
  join.FindKeys([&](const Expression& value) {
    const Expression& bare = IsCall(value, "cast", 1) ? value.call().arguments(0) : value;
    return bare.has_column() && missing.erase(bare.column()) > 0;
  });
  if (!missing.empty()) {
    Refuse("a temporal join must have the whole key of its right side in ON, and {} is not there",
           Quoted(right->columns[*missing.begin()].name));
  }
  join.spec().mutable_temporal();
  join.side(0).time = time;
  join.side(1).time = right->column(static_cast<int>(version - right->columns.begin()));
  join.KeepTimes([&](const Attribute&, int index) { return index == time.column(); });
  return Make(std::move(join).Finish(left->updated_by));
}

RelationPtr Algebra::FilterJoin(const RelationPtr& input, Expressions& conditions) const {
  const Relation::Step& step = *input->as<Relation::Step>();
  const Spec& spec = step.spec.join();
  RelationPtr left = input->inputs[0];
  RelationPtr right = input->inputs[1];
  const int width = left->width();
  if (spec.has_temporal()) {
    Relation narrowed = *input;
    narrowed.inputs[0] = Filter(left, ExtractSide(conditions, 0, width));
    narrowed.updated_by = narrowed.inputs[0]->updated_by;
    return At(input->place).Make(std::move(narrowed));
  }

  Spec::Type type = spec.type();
  if (Pairs(type)) {
    const bool pads_left = PadsLeft(type) && !DropPadding(conditions, 0, width);
    const bool pads_right = PadsRight(type) && !DropPadding(conditions, width, input->width());
    type = pads_left ? (pads_right ? Spec::FULL : Spec::RIGHT)
                     : (pads_right ? Spec::LEFT : Spec::INNER);
  }
  Expressions all = step.conditions;
  if (type == Spec::INNER) {
    for (Expression& each : Extract(conditions, [](const Expression&) { return true; })) {
      all.push_back(std::move(each));
    }
  } else if (type == Spec::RIGHT) {
    right = Filter(right, ExtractSide(conditions, width, right->width()));
  } else if (type != Spec::FULL) {
    left = Filter(left, ExtractSide(conditions, 0, width));
  }
  return At(input->place)
      .WithTtls(spec.regular().left_ttl_ms(), spec.regular().right_ttl_ms())
      .JoiningSubquery(step.joins_subquery)
      .Join(type, left, right, all);
}

}  // namespace weir::planner
