#include "planner/plan/plan_builder.h"

#include <algorithm>

#include "connectors/connector.h"
#include "planner/plan/spelling.h"

namespace weir::planner {
namespace {

using proto::Expression;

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

proto::Node OneRowSource(const std::vector<int>& /*wanted*/) {
  proto::Node node;
  node.set_parallelism(1);
  *node.mutable_schema() = ToProto(Schema{{"row", Type::kInt}});
  *node.mutable_source() = connectors::SingleRowSource();
  return node;
}

void AddWindowColumns(const Type& time, std::vector<Attribute>& columns) {
  columns.insert(columns.end(), {{"window_start", Type::kTimestamp},
                                 {"window_end", Type::kTimestamp},
                                 {"window_time", time.kind()}});
}

}  // namespace

PlanBuilder PlanBuilder::Of(std::string owner) const {
  PlanBuilder other = *this;
  other.provenance_.owner = std::move(owner);
  return other;
}

PlanBuilder PlanBuilder::At(size_t place) const {
  PlanBuilder other = *this;
  other.provenance_.place = place;
  return other;
}

PlanBuilder PlanBuilder::WithTtl(int64_t ttl_ms) const {
  PlanBuilder other = *this;
  other.provenance_.ttl_ms = ttl_ms;
  return other;
}

void PlanBuilder::RefuseWindowTime(const Attribute& column) const {
  Refuse(
      "a window needs a time attribute, and {} is not one. That is a column with a WATERMARK or "
      "from PROCTIME(), selected as it is; GROUP BY and a regular join leave none",
      Quoted(column.name));
}

Expression PlanBuilder::Call(std::string_view name, Expressions arguments) const {
  return CallBinder(session(), provenance_.place).Call(name, std::move(arguments));
}

Expression PlanBuilder::Cast(Expression value, const Type& type) const {
  return CallBinder(session(), provenance_.place).Cast(std::move(value), type);
}

RelationPtr PlanBuilder::Add(Relation relation) const {
  relation.provenance = provenance_;
  relation.depth = 0;
  for (const RelationPtr input : relation.inputs) {
    relation.depth = std::max(relation.depth, input->depth + 1);
  }
  // The optimizer's passes copy a relation a few times, so each copy counts for little.
  session().context->Spend(provenance_.place, 12 + relation.columns.size() * 2 / 3);
  return session().context->Keep(std::move(relation));
}

RelationPtr PlanBuilder::Placeholder() const { return Add({.operation = Relation::Unsupported()}); }

RelationPtr PlanBuilder::Project(RelationPtr input, const Expressions& values,
                                 const std::vector<std::string>& names) const {
  std::vector<Attribute> columns;
  columns.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    columns.push_back(input->Describe(values[i], i < names.size() ? names[i] : ""));
  }
  return ProjectAs(input, values, std::move(columns));
}

RelationPtr PlanBuilder::ProjectAs(RelationPtr input, Expressions values,
                                   std::vector<Attribute> columns) const {
  std::optional<ColumnSet> key = KeyAfter(*input, values);
  return Add({.operation = Relation::Project{std::move(values)},
              .inputs = {input},
              .columns = std::move(columns),
              .updated_by = input->updated_by,
              .key = std::move(key),
              .paired_updates = input->paired_updates});
}

RelationPtr PlanBuilder::Filter(RelationPtr input, Expressions conditions) const {
  if (conditions.empty()) return input;
  return Add({.operation = Relation::Filter{std::move(conditions)},
              .inputs = {input},
              .columns = input->columns,
              .updated_by = input->updated_by,
              .key = input->key});
}

RelationPtr PlanBuilder::Union(const std::vector<RelationPtr>& inputs) const {
  if (inputs.size() == 1) return inputs[0];
  Relation all{.operation = Relation::Union(), .inputs = inputs, .columns = inputs[0]->columns};
  for (const RelationPtr input : inputs) {
    if (!all.is_updating()) all.updated_by = input->updated_by;
    for (int i = 0; i < all.width(); ++i) {
      Attribute& column = all.columns[i];
      const Attribute& other = input->columns[i];
      if (other.time != column.time) column.time = Attribute::Time::kNone;
      if (other.bound != column.bound || other.window != column.window) {
        column.bound = Attribute::Bound::kNone;
      }
    }
  }
  return Add(std::move(all));
}

RelationPtr PlanBuilder::Unnest(RelationPtr input, const proto::Unnest& spec) const {
  const Type collection = TypeOf(spec.collection());
  if (collection.layout() != Layout::kList) {
    Refuse("UNNEST takes an ARRAY or a MAP, and this is {}", collection.ToSql());
    return input;
  }
  proto::Node node;
  *node.mutable_unnest() = spec;
  Relation relation = KeyedOperatorOver(input, {}, std::move(node));
  const Type& element = collection.element();
  for (const Field& field :
       element.kind() == Type::kRow ? element.fields() : Schema{{"EXPR$0", element}}) {
    relation.columns.push_back({field.name, field.type});
  }
  if (spec.ordinality()) relation.columns.push_back({"ORDINALITY", Type::kInt});
  return Add(std::move(relation));
}

// A source of one row, and an UNNEST of an array literal.
RelationPtr PlanBuilder::Values(const std::vector<Expressions>& rows) const {
  const RelationPtr one_row =
      Of(owner() + ".values")
          .Add({.operation = Relation::Scan{OneRowSource, {0}}, .columns = {{"row", Type::kInt}}});
  if (rows.size() == 1) return Project(one_row, rows[0]);
  Expressions elements;
  for (const Expressions& row : rows) elements.push_back(Call("row", row));
  proto::Unnest spec;
  *spec.mutable_collection() = Call("array", std::move(elements));
  const RelationPtr unnested = Unnest(one_row, spec);
  if (!diagnostics().ok()) return Project(one_row, rows[0]);
  const Expressions columns = unnested->all_columns();
  return Project(unnested, {columns.begin() + 1, columns.end()});
}

RelationPtr PlanBuilder::Join(RelationPtr left, RelationPtr right, Relation::Join join) const {
  std::vector<Attribute> columns = left->columns;
  if (KeepsRight(join.type)) {
    columns.insert(columns.end(), right->columns.begin(), right->columns.end());
  }
  return Add({std::move(join), {left, right}, std::move(columns)});
}

RelationPtr PlanBuilder::Windows(RelationPtr input, Relation::Windows windows) const {
  const Attribute& time = input->columns[windows.time_column];
  if (!time.type.is_timestamp()) {
    RefuseWindowTime(time);
    return input;
  }
  if (time.type.kind() == Type::kTimestampLtz) windows.shape.timezone = session().timezone;
  std::vector<Attribute> columns = input->columns;
  AddWindowColumns(time.type, columns);
  return Add({std::move(windows), {input}, std::move(columns)});
}

RelationPtr PlanBuilder::Aggregate(RelationPtr input, Relation::Aggregate aggregate) const {
  std::vector<Attribute> columns;
  columns.reserve(aggregate.keys.size());
  for (const Expression& key : aggregate.keys) {
    columns.push_back({input->Describe(key).name, TypeOf(key)});
  }
  AddAggregateColumns(aggregate.aggregates, *input, columns);
  if (aggregate.windows) {
    const int first = input->width() - aggregate.window_input_width;
    AddWindowColumns(input->columns[first + aggregate.windows->time_column].type, columns);
  }
  aggregate.ttl_ms = provenance_.ttl_ms;
  return Add({std::move(aggregate), {input}, std::move(columns)});
}

RelationPtr PlanBuilder::Over(RelationPtr input, Relation::Over over) const {
  std::vector<Attribute> columns = input->columns;
  AddAggregateColumns(over.aggregates, *input, columns);
  return Add({std::move(over), {input}, std::move(columns)});
}

RelationPtr PlanBuilder::RowNumber(RelationPtr input, Relation::RowNumber number) const {
  std::vector<Attribute> columns = input->columns;
  columns.push_back({"row_number()", Type::kBigint});
  return Add({std::move(number), {input}, std::move(columns)});
}

RelationPtr PlanBuilder::Output(RelationPtr input, Relation::Output output) const {
  return Add({std::move(output), {input}, input->columns});
}

Relation KeyedOperatorOver(RelationPtr input, Expressions keys, proto::Node spec) {
  return {.operation = Relation::Operator{std::move(spec), {{std::move(keys)}}},
          .inputs = {input},
          .columns = input->columns,
          .updated_by = input->updated_by};
}

Expressions ColumnsAt(const Relation& relation, const ColumnSet& indexes) {
  Expressions columns;
  for (const int index : indexes) columns.push_back(relation.column(index));
  return columns;
}

void AddAggregateColumns(const Aggregates& aggregates, const Relation& input,
                         std::vector<Attribute>& columns) {
  const ColumnNames names = NamesOf(input.schema());
  for (const proto::Aggregate& aggregate : aggregates) {
    columns.push_back({SpellAggregate(aggregate, names), FromProto(aggregate.type())});
  }
}

}  // namespace weir::planner
