#include "planner/binder/query_binder.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/base/text.h"

namespace weir::planner {
namespace {

using proto::Expression;

// Casts the values in each column of `rows` to a common type. `places` is parallel to `rows`.
void Unify(std::vector<Expressions>& rows, const std::vector<size_t>& places,
           const PlanBuilder& builder) {
  std::vector<Type> types(rows[0].size());
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != types.size()) {
      return builder.At(places[row])
          .Refuse("this has {}, and the first has {}", Counted(std::ssize(rows[row]), "column"),
                  types.size());
    }
    for (size_t i = 0; i < types.size(); ++i) {
      const std::optional<Type> common = expr::CommonType(types[i], TypeOf(rows[row][i]));
      if (!common) {
        return builder.At(places[row])
            .Refuse("column {} is {} here and {} before; convert one with CAST", i + 1,
                    TypeOf(rows[row][i]).ToSql(), types[i].ToSql());
      }
      types[i] = *common;
    }
  }
  for (Expressions& row : rows) {
    for (size_t i = 0; i < types.size(); ++i) row[i] = builder.Cast(std::move(row[i]), types[i]);
  }
}

RelationPtr BindValues(const Query& query, const PlanBuilder& builder) {
  std::vector<Expressions> rows;
  std::vector<size_t> places;
  for (const std::vector<Syntax>& row : query.rows) {
    places.push_back(row[0].place);
    Expressions& values = rows.emplace_back();
    for (const Syntax& value : row) {
      values.push_back(Bind(value, Scope{builder.session()}));
    }
  }
  Unify(rows, places, builder);
  if (!builder.diagnostics().ok()) rows.resize(1);
  const RelationPtr values = builder.Values(rows);
  std::vector<std::string> names;
  names.reserve(values->columns.size());
  for (int i = 0; i < values->width(); ++i) names.push_back(fmt::format("EXPR${}", i));
  return builder.Project(values, values->all_columns(), names);
}

RelationPtr BindSetOperation(const Query& query, const TableNames& tables,
                             const PlanBuilder& builder) {
  std::vector<RelationPtr> operands;
  std::vector<Expressions> columns;
  std::vector<size_t> places;
  for (const Query& operand : query.operands) {
    operands.push_back(BindQuery(operand, tables, builder));
    columns.push_back(operands.back()->all_columns());
    places.push_back(operand.place);
  }
  Unify(columns, places, builder);
  if (query.kind != Query::Kind::kUnion && !query.distinct) {
    builder.Refuse("INTERSECT ALL and EXCEPT ALL are not supported");
  }
  if (!builder.diagnostics().ok()) return operands[0];
  const std::vector<std::string> names = operands[0]->names();
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = builder.Project(operands[i], columns[i], names);
  }

  const Expressions all = operands[0]->all_columns();
  if (query.kind == Query::Kind::kUnion) {
    const RelationPtr united = builder.Union(operands);
    return query.distinct ? builder.Aggregate(united, {all}) : united;
  }
  Expressions same;
  for (const Expression& column : all) {
    const Expression other = Shift(column, operands[0]->width());
    same.push_back(builder.Call("not", {builder.Call("is distinct from", {column, other})}));
  }
  const auto type = query.kind == Query::Kind::kIntersect ? proto::Join::SEMI : proto::Join::ANTI;
  return builder.Join(builder.Aggregate(operands[0], {all}), operands[1], {type, same});
}

}  // namespace

Subquery BindSubquery(const Query& query, const TableNames& tables, const NamedRows* outer,
                      const PlanBuilder& builder) {
  if (!builder.diagnostics().ok()) return {builder.Placeholder()};
  TableNames visible = tables;
  for (const NamedQuery& named : query.with) {
    const PlanBuilder own = builder.Of(builder.owner() + "." + named.name.text);
    RelationPtr rows = Rename(BindQuery(*named.query, visible, own), named.columns, own);
    visible.with[named.name.text] = rows;
  }
  const PlanBuilder here = builder.At(query.place);
  if (query.kind == Query::Kind::kSelect) return BindSelect(query, visible, outer, here);

  RelationPtr rows = nullptr;
  if (query.kind == Query::Kind::kValues) {
    rows = BindValues(query, here);
  } else if (query.kind == Query::Kind::kNested) {
    rows = BindQuery(query.operands[0], visible, here);
  } else {
    rows = BindSetOperation(query, visible, here);
  }
  Scope scope{here.session()};
  scope.AddColumns(rows->schema());
  Expressions order;
  for (const OrderItem& item : query.order_by) {
    const std::optional<Expression> selected = SelectedBy(item, rows->all_columns(), rows->names());
    order.push_back(selected ? *selected : Bind(item.value, scope));
  }
  return {OrderAndLimit(rows, order, query, here), rows->width()};
}

RelationPtr BindQuery(const Query& query, const TableNames& tables, const PlanBuilder& builder) {
  return BindSubquery(query, tables, nullptr, builder).rows;
}

RelationPtr Rename(RelationPtr rows, const std::vector<Identifier>& names,
                   const PlanBuilder& builder) {
  if (names.empty()) return rows;
  if (std::ssize(names) != rows->width()) {
    builder.At(names[0].place)
        .Refuse("here are {} for {}", Counted(std::ssize(names), "name"),
                Counted(rows->width(), "column"));
  }
  std::vector<std::string> texts;
  texts.reserve(names.size());
  for (const Identifier& name : names) texts.push_back(name.text);
  return builder.Project(rows, rows->all_columns(), texts);
}

std::optional<Expression> SelectedBy(const OrderItem& item, const Expressions& values,
                                     const std::vector<std::string>& names) {
  const Syntax& value = item.value;
  size_t index = names.size();
  if (value.kind == Syntax::Kind::kName && value.qualifier.empty()) {
    index = std::ranges::find(names, value.text) - names.begin();
  } else if (value.kind == Syntax::Kind::kNumber) {
    const std::string_view digits = value.text;
    if (std::from_chars(digits.begin(), digits.end(), index).ec == std::errc()) --index;
  }
  return index < names.size() ? std::optional(values[index]) : std::nullopt;
}

std::vector<proto::SortKey> DirectionsOf(const std::vector<OrderItem>& items) {
  std::vector<proto::SortKey> directions;
  for (const OrderItem& item : items) {
    proto::SortKey& direction = directions.emplace_back();
    direction.set_descending(item.descending);
    direction.set_nulls_first(item.nulls_first.value_or(!item.descending));
  }
  return directions;
}

RelationPtr OrderAndLimit(RelationPtr rows, const Expressions& order, const Query& query,
                          const PlanBuilder& builder) {
  if (!query.limit && query.offset > 0) builder.Refuse("on a stream, OFFSET needs a LIMIT");
  if (!builder.diagnostics().ok() || (order.empty() && !query.limit)) return rows;
  const Frame frame{.order = order, .directions = DirectionsOf(query.order_by), .is_limit = true};
  if (!query.limit) return builder.At(query.order_by[0].value.place).Over(rows, {frame});

  const RelationPtr numbered = builder.RowNumber(rows, {frame});
  const auto compared = [&](std::string_view test, int64_t bound) {
    return builder.Call(test, {numbered->column(rows->width()), WordLiteral(Type::kBigint, bound)});
  };
  const Expressions range = {compared(">", query.offset),
                             compared("<=", query.offset + *query.limit)};
  return builder.Project(builder.Filter(numbered, range), rows->all_columns());
}

}  // namespace weir::planner
