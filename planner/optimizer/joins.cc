// Finds the keys of a join, and classifies it as a window, interval, regular or temporal join.

#include <algorithm>
#include <ranges>
#include <utility>

#include "planner/optimizer/choose_operators.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Time = Attribute::Time;
using Spec = proto::Join;

// Sorts the conditions of a join into keys, time bounds, and the rest.
class JoinAnalysis {
 public:
  JoinAnalysis(const Relation::Join& join, RelationPtr left, RelationPtr right)
      : left_(left),
        right_(right),
        operator_{.sides = {{}, {}}, .joins_subquery = join.joins_subquery},
        rest_(join.conditions),
        columns_(left_->columns) {
    spec().set_type(join.type);
    columns_.insert(columns_.end(), right_->columns.begin(), right_->columns.end());
  }

  Spec& spec() { return *operator_.spec.mutable_join(); }
  Relation::Operator::Side& side(int index) { return operator_.sides[index]; }

  // Turns each `left = right` condition into a key, if `wanted` accepts its right operand.
  void FindKeys(const std::function<bool(const Expression&)>& wanted) {
    Extract(rest_, [&](const Expression& condition) {
      const bool nulls_match = IsCall(condition, "not", 1) &&
                               IsCall(condition.call().arguments(0), "is distinct from", 2);
      if (!nulls_match && !IsCall(condition, "=", 2)) return false;
      const auto& operands = (nulls_match ? condition.call().arguments(0) : condition).call();
      const int first = IsOfLeft(operands.arguments(0)) ? 0 : 1;
      const Expression& left = operands.arguments(first);
      const Expression right = Shift(operands.arguments(1 - first), -left_->width());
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

  bool FindWindows(const PlanBuilder& builder) {
    const std::optional<Expression> left = WindowEndAmong(side(0).keys, *left_);
    const std::optional<Expression> right = WindowEndAmong(side(1).keys, *right_);
    if (!left || !right ||
        FindExpression(side(0).keys, *left) != FindExpression(side(1).keys, *right)) {
      return false;
    }
    const std::string& timezone = left_->columns[left->column()].window.timezone;
    if (timezone != right_->columns[right->column()].window.timezone) return false;
    spec().mutable_windowed();
    operator_.timezone = timezone;
    side(0).time = LastMillisecond(*left, builder);
    side(1).time = LastMillisecond(*right, builder);
    KeepTimes([](const Attribute& column, int) { return column.bound != Attribute::Bound::kNone; });
    return true;
  }

  bool FindInterval() {
    if (left_->is_updating() || right_->is_updating() || !KeepsRight(spec().type())) {
      return false;
    }
    Bounds bounds;
    Expressions rest = rest_;
    Extract(rest, [&](const Expression& condition) { return Narrow(condition, bounds); });
    // `left.time = right.time` has become a key, but is an interval of length zero too.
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

  // A column stays a time attribute or window bound only if it passes `test` and is never padded.
  void KeepTimes(const std::function<bool(const Attribute&, int index)>& test) {
    for (int index = 0; index < std::ssize(columns_); ++index) {
      Attribute& column = columns_[index];
      const bool padded = (index < left_->width() ? PadsLeft : PadsRight)(spec().type());
      if (padded || !test(column, index)) column = {column.name, column.type};
    }
  }

  Relation Finish(std::string updated_by) && {
    if (!rest_.empty()) *spec().mutable_condition() = Conjunction(rest_);
    if (!KeepsRight(spec().type())) columns_.resize(left_->width());
    return {.operation = std::move(operator_),
            .inputs = {left_, right_},
            .columns = std::move(columns_),
            .updated_by = std::move(updated_by)};
  }

 private:
  // A time attribute plus a constant.
  struct ShiftedTime {
    int column = 0;
    int64_t offset_ms = 0;
  };

  // Bounds on the time in the column `left` minus the time in the column `right`.
  struct Bounds {
    int left = -1;
    int right = -1;
    std::optional<int64_t> lower_ms;
    std::optional<int64_t> upper_ms;
  };

  bool IsOfLeft(const Expression& value) const {
    return !ColumnsOf(value).empty() && ReadsOnly(value, 0, left_->width());
  }

  std::optional<ShiftedTime> AsShiftedTime(const Expression& value) const {
    if (value.has_column() && columns_[value.column()].time != Time::kNone) {
      return ShiftedTime{value.column()};
    }
    if (!value.has_call() || value.call().arguments().empty()) return std::nullopt;
    const Expression& first = value.call().arguments(0);
    std::optional<ShiftedTime> time = AsShiftedTime(first);
    if (!time) return std::nullopt;
    // Between precisions of up to a millisecond, a cast only changes the type.
    const Type type = TypeOf(value);
    if (IsCall(value, "cast", 1) && type.kind() == TypeOf(first).kind() && type.precision() == 3) {
      return time;
    }
    if (!IsCall(value, "+", 2) && !IsCall(value, "-", 2)) return std::nullopt;
    const Expression& interval = value.call().arguments(1);
    if (TypeOf(interval) != Type::kInterval || !interval.literal().has_integer()) {
      return std::nullopt;
    }
    time->offset_ms += (IsCall(value, "+", 2) ? 1 : -1) * interval.literal().integer();
    return time;
  }

  // Tightens `bounds`, if `condition` compares a time of one side with a time of the other.
  bool Narrow(const Expression& condition, Bounds& bounds) const {
    const std::string& test = condition.call().function();
    if (test != "=" && test != "<" && test != "<=" && test != ">" && test != ">=") return false;
    std::optional<ShiftedTime> left = AsShiftedTime(condition.call().arguments(0));
    std::optional<ShiftedTime> right = AsShiftedTime(condition.call().arguments(1));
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
  Relation::Operator operator_;
  Expressions rest_;
  std::vector<Attribute> columns_;  // Of both sides.
};

RelationPtr ChooseTemporalJoin(const Relation::Join& logical, RelationPtr left, RelationPtr right,
                               const PlanBuilder& builder) {
  const Expression& time = *logical.as_of;
  const auto version = std::ranges::find(right->columns, Time::kEvent, &Attribute::time);
  if (logical.type != Spec::INNER && logical.type != Spec::LEFT) {
    builder.Refuse("a temporal join is INNER or LEFT");
  } else if (left->Describe(time).time == Time::kProcessing) {
    builder.Refuse("lookup joins, and other joins AS OF a processing time, are not supported");
  } else if (left->Describe(time).time != Time::kEvent) {
    builder.Refuse("AS OF takes the event time of the left side: its column with a WATERMARK");
  } else if (!right->key || version == right->columns.end()) {
    builder.Refuse(
        "a table with versions needs a PRIMARY KEY and a WATERMARK, or is a view that keeps the "
        "last row of each key by event time");
  } else if (version->type.kind() != TypeOf(time).kind()) {
    builder.Refuse("the two sides' event times must be of one type, and are {} and {}",
                   TypeOf(time).ToSql(), version->type.ToSql());
  }
  if (!builder.diagnostics().ok()) return nullptr;

  JoinAnalysis join(logical, left, right);
  ColumnSet missing = *right->key;
  join.FindKeys([&](const Expression& value) {
    const Expression& bare = IsCall(value, "cast", 1) ? value.call().arguments(0) : value;
    return bare.has_column() && missing.erase(bare.column()) > 0;
  });
  if (!missing.empty()) {
    builder.Refuse(
        "a temporal join must have the whole key of its right side in ON, and {} is not there",
        Quoted(right->columns[*missing.begin()].name));
  }
  join.spec().mutable_temporal();
  join.side(0).time = time;
  join.side(1).time = right->column(static_cast<int>(version - right->columns.begin()));
  join.KeepTimes([&](const Attribute&, int index) { return index == time.column(); });
  return AddOperator(std::move(join).Finish(left->updated_by), builder);
}

}  // namespace

// The versioned table of a temporal join is read as raw upserts, without its Normalize. That would
// give a deletion the event time of the deleted row. Only a table whose updates may hold
// placeholders for unchanged values needs one, and gets a separate Normalize that emits upserts.
RelationPtr ReadVersions(RelationPtr relation, const PlanBuilder& builder) {
  if (!relation->key) return relation;  // The join refuses it.
  std::vector<RelationPtr> stateless;
  for (; relation->is_project_or_filter(); relation = relation->inputs[0]) {
    if (relation->as<Relation::Filter>() != nullptr && relation->is_updating()) {
      builder.Refuse(
          "a filter on the right side of a temporal join would hide the end of a version; put it "
          "in ON");
    }
    stateless.push_back(relation);
  }
  const auto* op = relation->as<Relation::Operator>();
  if (op != nullptr && op->spec.normalize().has_placeholders()) {
    Relation copy = *relation;
    auto& normalize = std::get<Relation::Operator>(copy.operation);
    normalize.spec.mutable_normalize()->set_gives_upserts(true);
    normalize.unrepeated.reset();
    relation = builder.Add(std::move(copy));
  } else if (op != nullptr && op->spec.has_normalize()) {
    relation = relation->inputs[0];
  }
  for (const RelationPtr above : std::views::reverse(stateless)) {
    Relation copy = *above;
    copy.gives_versions = true;
    copy.inputs = {relation};
    relation = builder.Add(std::move(copy));
  }
  return relation;
}

RelationPtr ChooseJoin(const Relation::Join& logical, RelationPtr left, RelationPtr right,
                       const PlanBuilder& builder) {
  if (logical.as_of) return ChooseTemporalJoin(logical, left, right, builder);
  JoinAnalysis join(logical, left, right);
  join.FindKeys([](const Expression&) { return true; });
  if (join.FindWindows(builder) || join.FindInterval()) {
    return AddOperator(std::move(join).Finish(""), builder);
  }

  const int64_t ttl_ms = builder.provenance().ttl_ms;
  join.spec().mutable_regular()->set_left_ttl_ms(ttl_ms);
  join.spec().mutable_regular()->set_right_ttl_ms(logical.right_ttl_ms.value_or(ttl_ms));
  join.KeepTimes([](const Attribute&, int) { return false; });
  std::string updated_by = (left->is_updating() ? left : right)->updated_by;
  if (updated_by.empty() && logical.type != Spec::INNER && logical.type != Spec::SEMI) {
    updated_by = logical.type == Spec::ANTI ? "NOT IN, NOT EXISTS or EXCEPT" : "an outer join";
  }
  return AddOperator(std::move(join).Finish(std::move(updated_by)), builder);
}

}  // namespace weir::planner
