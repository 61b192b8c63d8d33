#include "planner/plan/relation.h"

#include <utility>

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

std::vector<std::string> Relation::names() const {
  std::vector<std::string> all;
  all.reserve(columns.size());
  for (const Attribute& each : columns) all.push_back(each.name);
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

std::vector<RelationPtr> InputsFirst(RelationPtr root,
                                     const std::function<bool(RelationPtr)>& visit) {
  std::vector<RelationPtr> order;
  std::vector<std::pair<RelationPtr, size_t>> path;  // Each with the index of its next input.
  if (visit(root)) path.emplace_back(root, 0);
  while (!path.empty()) {
    auto& [relation, next] = path.back();
    if (next == relation->inputs.size()) {
      order.push_back(relation);
      path.pop_back();
    } else if (const RelationPtr input = relation->inputs[next++]; visit(input)) {
      path.emplace_back(input, 0);
    }
  }
  return order;
}

}  // namespace weir::planner
