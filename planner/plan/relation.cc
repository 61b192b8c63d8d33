#include "planner/plan/relation.h"

#include <utility>

#include "planner/binder/expression_binder.h"
#include "planner/plan/spelling.h"

namespace weir::planner {

proto::Expression Relation::column(int index) const {
  return ColumnExpression(index, columns[index].type);
}

Expressions Relation::all_columns() const {
  Expressions all;
  all.reserve(columns.size());
  for (int index = 0; index < width(); ++index) all.push_back(column(index));
  return all;
}

Schema Relation::schema() const {
  Schema fields;
  for (const Attribute& each : columns) fields.push_back({each.name, each.type});
  return fields;
}

Attribute Relation::Describe(const proto::Expression& value, std::string name) const {
  Attribute attribute{.type = TypeOf(value)};
  if (value.has_column()) attribute = columns[value.column()];
  if (value.call().function() == "proctime") attribute.time = Attribute::Time::kProcessing;
  if (!name.empty()) {
    attribute.name = std::move(name);
  } else if (!value.has_column()) {
    attribute.name = SpellExpression(value, NamesOf(schema()));
  }
  return attribute;
}

std::optional<proto::Expression> Relation::ConstantIn(int index) const {
  const auto* calculation = as<Calculation>();
  if (calculation == nullptr || index >= width()) return std::nullopt;
  const proto::Expression& value = calculation->select[index];
  if (value.has_column()) return inputs[0]->ConstantIn(value.column());
  return value.has_literal() ? std::optional(value) : std::nullopt;
}

}  // namespace weir::planner
