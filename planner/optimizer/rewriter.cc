#include "planner/optimizer/rewriter.h"

#include <algorithm>
#include <utility>

namespace weir::planner {
namespace {

using proto::Expression;

// Passes over a plan recurse, and views can stack without nesting in the text.
constexpr int kMaxPlanDepth = 200;

std::optional<ColumnSet> KeyAfter(const Relation& input, const Expressions& select) {
  if (!input.key) return std::nullopt;
  ColumnSet key;
  for (const int column : *input.key) {
    const std::optional<int> position = FindExpression(select, input.column(column));
    if (!position) return std::nullopt;
    key.insert(*position);
  }
  return key;
}

Relation::Step KeyedBy(const Relation& input, const ColumnSet& key) {
  Relation::Step step{.sides = {{}}};
  for (const int column : key) step.sides[0].keys.push_back(input.column(column));
  return step;
}

// Whether a step computes the same for a retraction as it did for the row.
bool RepeatsItsValues(const Relation& relation) {
  const auto* step = relation.as<Relation::Step>();
  if (step == nullptr) return true;
  const size_t retracting_sides = step->spec.join().has_temporal() ? 1 : relation.inputs.size();
  if (std::ranges::all_of(std::span(relation.inputs).first(retracting_sides),
                          [](const RelationPtr& input) { return input->updated_by.empty(); })) {
    return true;
  }
  bool repeats = true;
  proto::Node spec = step->spec;
  VisitExpressions(spec, [&](const Expression& each) { repeats &= expr::IsDeterministic(each); });
  return repeats;
}

proto::Node OneRowSource(const std::vector<int>& /*wanted*/) {
  proto::Node node;
  node.set_parallelism(1);
  *node.mutable_schema() = ToProto(Schema{{"row", Type::kInt}});
  node.mutable_source()->add_origins();
  node.mutable_source()->mutable_generator()->set_rows(1);
  node.mutable_source()->mutable_generator()->add_columns();
  return node;
}

}  // namespace

Algebra::Algebra(ScriptSettings settings, Language language, std::string owner,
                 Diagnostics& diagnostics)
    : settings_(std::move(settings)),
      language_(language),
      owner_(std::move(owner)),
      right_ttl_ms_(settings_.state_ttl_ms),
      diagnostics_(&diagnostics) {}

Algebra Algebra::Of(std::string owner) const {
  Algebra other = *this;
  other.owner_ = std::move(owner);
  return other;
}

Algebra Algebra::At(size_t place) const {
  Algebra other = *this;
  other.place_ = place;
  return other;
}

Algebra Algebra::WithTtls(int64_t left_ms, int64_t right_ms) const {
  Algebra other = *this;
  other.settings_.state_ttl_ms = left_ms;
  other.right_ttl_ms_ = right_ms;
  return other;
}

Algebra Algebra::JoiningSubquery(bool joins) const {
  Algebra other = *this;
  other.joins_subquery_ = joins;
  return other;
}

Scope Algebra::NewScope() const { return {.language = language_, .timezone = settings_.timezone}; }

Expression Algebra::Call(std::string_view name, Expressions arguments) const {
  return BindCall(name, std::move(arguments), place_, NewScope(), *diagnostics_);
}

Expression Algebra::Cast(Expression value, const Type& type) const {
  return BindCast(std::move(value), type, place_, NewScope(), *diagnostics_);
}

RelationPtr Algebra::Make(Relation relation) const {
  relation.owner = owner_;
  relation.place = place_;
  relation.ttl_ms = settings_.state_ttl_ms;
  for (const RelationPtr& input : relation.inputs) {
    relation.depth = std::max(relation.depth, input->depth + 1);
  }
  // Only the first input, since a temporal join turns the updates of its second into versions.
  if (relation.as<Relation::Step>() != nullptr && relation.updated_by.empty() &&
      !relation.inputs[0]->updated_by.empty()) {
    Refuse("this takes only inserts, and its input is updated by {}",
           relation.inputs[0]->updated_by);
  }
  if (diagnostics_->ok() && !RepeatsItsValues(relation)) {
    Refuse(
        "a value such as NOW() or RAND() cannot stand in an aggregate, ON or UNNEST over rows that "
        "are updated, since it would differ when a row is retracted; make it a column of a "
        "subquery");
  }
  if (relation.depth > kMaxPlanDepth) Refuse("a plan is at most {} steps deep", kMaxPlanDepth);
  diagnostics_->Spend(place_, 32 + relation.columns.size());
  return std::make_shared<const Relation>(std::move(relation));
}

Relation Algebra::Carrying(const RelationPtr& input, Relation::Step step) const {
  return {.operation = std::move(step),
          .inputs = {input},
          .columns = input->columns,
          .updated_by = input->updated_by};
}

RelationPtr Algebra::Project(const RelationPtr& input, const Expressions& values,
                             const std::vector<std::string>& names) const {
  std::vector<Attribute> columns;
  columns.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    columns.push_back(input->Describe(values[i], i < names.size() ? names[i] : ""));
  }
  return Calculate(input, {.select = values}, std::move(columns));
}

RelationPtr Algebra::Calculate(const RelationPtr& input, Calculation calculation,
                               std::vector<Attribute> columns) const {
  Relation relation{.inputs = {input},
                    .columns = std::move(columns),
                    .updated_by = input->updated_by,
                    .key = KeyAfter(*input, calculation.select),
                    .paired = input->paired && calculation.where.empty()};
  if (const auto* first = input->as<Calculation>(); first != nullptr && !first->draws()) {
    if (std::optional<Calculation> both = Compose(*first, calculation)) {
      calculation = *std::move(both);
      relation.inputs = input->inputs;
    }
  }
  relation.operation = std::move(calculation);
  return Make(std::move(relation));
}

RelationPtr Algebra::Filter(const RelationPtr& input, const Expressions& conditions) const {
  if (conditions.empty() || !diagnostics_->ok()) return input;
  if (input->as<Relation::Union>() != nullptr) {
    std::vector<RelationPtr> branches;
    for (const RelationPtr& branch : input->inputs) branches.push_back(Filter(branch, conditions));
    return Unite(branches);
  }
  Expressions rest = conditions;
  RelationPtr filtered = input;
  const auto* step = input->owner == owner_ ? input->as<Relation::Step>() : nullptr;
  if (input->as<Calculation>() != nullptr) {
    filtered = FilterCalculation(input, rest);
  } else if (input->as<Relation::Numbered>() != nullptr) {
    filtered = FilterNumbered(input, rest);
  } else if (step != nullptr && step->spec.has_join()) {
    filtered = FilterJoin(input, rest);
  } else if (step != nullptr && step->aggregates()) {
    filtered = FilterAggregation(input, rest);
  }
  if (rest.empty()) return filtered;
  return Calculate(filtered, {std::move(rest), filtered->all_columns()}, filtered->columns);
}

RelationPtr Algebra::FilterCalculation(const RelationPtr& input, Expressions& conditions) const {
  const Calculation& calculation = *input->as<Calculation>();
  const std::optional<Calculation> both = Compose(calculation, {conditions, input->all_columns()});
  if (!both || (calculation.draws() && input->inputs[0]->as<Relation::Numbered>() == nullptr))
    return input;
  const RelationPtr below = Filter(input->inputs[0], both->where);
  std::vector<Attribute> columns = input->columns;
  for (int i = 0; i < input->width(); ++i) {
    const Expression& value = calculation.select[i];
    if (!value.has_column()) continue;
    // What lies below may have become a join that keeps time, or a Top-N that does not.
    const Attribute& was = input->inputs[0]->columns[value.column()];
    if (columns[i].time == was.time && columns[i].bound == was.bound) {
      columns[i] = below->Describe(value, columns[i].name);
    }
  }
  conditions.clear();
  return Calculate(below, {.select = calculation.select}, std::move(columns));
}

RelationPtr Algebra::Unite(const std::vector<RelationPtr>& inputs) const {
  if (inputs.size() == 1) return inputs[0];
  Relation all{.operation = Relation::Union(), .inputs = inputs, .columns = inputs[0]->columns};
  for (const RelationPtr& input : inputs) {
    if (all.updated_by.empty()) all.updated_by = input->updated_by;
    for (int i = 0; i < all.width(); ++i) {
      Attribute& column = all.columns[i];
      const Attribute& other = input->columns[i];
      if (other.time != column.time) column.time = Attribute::Time::kNone;
      if (other.bound != column.bound || other.window != column.window) {
        column.bound = Attribute::Bound::kNone;
      }
    }
  }
  return Make(std::move(all));
}

RelationPtr Algebra::Unnest(const RelationPtr& input, const proto::Unnest& spec) const {
  Relation::Step step{.sides = {{}}};
  *step.spec.mutable_unnest() = spec;
  Relation relation = Carrying(input, std::move(step));
  const Type collection = TypeOf(spec.collection());
  if (collection.layout() != Layout::kList) {
    Refuse("UNNEST takes an ARRAY or a MAP, and this is {}", collection.ToSql());
    return input;
  }
  const Type& element = collection.element();
  for (const Field& field :
       element.kind() == Type::kRow ? element.fields() : Schema{{"EXPR$0", element}}) {
    relation.columns.push_back({field.name, field.type});
  }
  if (spec.ordinality()) relation.columns.push_back({"ORDINALITY", Type::kInt});
  return Make(std::move(relation));
}

RelationPtr Algebra::Values(const std::vector<Expressions>& rows) const {
  const RelationPtr one_row =
      Of(owner_ + ".values")
          .Make({.operation = Relation::Scan{OneRowSource, {0}}, .columns = {{"row", Type::kInt}}});
  if (rows.size() == 1) return Project(one_row, rows[0]);
  Expressions elements;
  for (const Expressions& row : rows) elements.push_back(Call("row", row));
  proto::Unnest spec;
  *spec.mutable_collection() = Call("array", std::move(elements));
  const RelationPtr spread = Unnest(one_row, spec);
  if (!diagnostics_->ok()) return Project(one_row, rows[0]);
  const Expressions columns = spread->all_columns();
  return Project(spread, {columns.begin() + 1, columns.end()});
}

RelationPtr Algebra::Normalize(const RelationPtr& input, const ColumnSet& key,
                               const proto::Normalize& spec,
                               std::optional<ColumnSet> unrepeated) const {
  Relation::Step step = KeyedBy(*input, key);
  *step.spec.mutable_normalize() = spec;
  step.unrepeated = std::move(unrepeated);
  Relation relation = Carrying(input, std::move(step));
  relation.paired = spec.input() != proto::Normalize::CHANGES;
  if (relation.paired) relation.key = key;
  return Make(std::move(relation));
}

RelationPtr Algebra::Materialize(const RelationPtr& input, const ColumnSet& key,
                                 proto::Materialize spec) const {
  Relation::Step step = KeyedBy(*input, key);
  spec.set_ttl_ms(settings_.state_ttl_ms);
  *step.spec.mutable_materialize() = std::move(spec);
  return Make(Carrying(input, std::move(step)));
}

Expressions Extract(Expressions& conditions, const std::function<bool(const Expression&)>& test) {
  Expressions taken;
  Expressions left;
  for (Expression& each : conditions) {
    (expr::IsDeterministic(each) && test(each) ? taken : left).push_back(std::move(each));
  }
  conditions = std::move(left);
  return taken;
}

}  // namespace weir::planner
