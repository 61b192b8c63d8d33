#include "planner/binder/query_binder.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/base/text.h"

namespace weir::planner {
namespace {

using proto::Expression;

std::vector<std::string> NamesIn(const Relation& relation) {
  std::vector<std::string> names;
  names.reserve(relation.columns.size());
  for (const Attribute& column : relation.columns) names.push_back(column.name);
  return names;
}

// Gives the values in each column of `rows` one type. `places` are those of the rows.
void Unify(std::vector<Expressions>& rows, const std::vector<size_t>& places,
           const Algebra& algebra) {
  std::vector<Type> types(rows[0].size());
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != types.size()) {
      return algebra.At(places[row])
          .Refuse("this has {}, and the first has {}", Counted(std::ssize(rows[row]), "column"),
                  types.size());
    }
    for (size_t i = 0; i < types.size(); ++i) {
      const std::optional<Type> common = expr::CommonType(types[i], TypeOf(rows[row][i]));
      if (!common) {
        return algebra.At(places[row])
            .Refuse("column {} is {} here and {} before; convert one with CAST", i + 1,
                    TypeOf(rows[row][i]).ToSql(), types[i].ToSql());
      }
      types[i] = *common;
    }
  }
  for (Expressions& row : rows) {
    for (size_t i = 0; i < types.size(); ++i) row[i] = algebra.Cast(std::move(row[i]), types[i]);
  }
}

RelationPtr BindValues(const Query& query, const Algebra& algebra) {
  std::vector<Expressions> rows;
  std::vector<size_t> places;
  for (const std::vector<Syntax>& row : query.rows) {
    places.push_back(row[0].place);
    Expressions& values = rows.emplace_back();
    for (const Syntax& value : row) {
      values.push_back(Bind(value, algebra.NewScope(), algebra.diagnostics()));
    }
  }
  Unify(rows, places, algebra);
  if (!algebra.diagnostics().ok()) rows.resize(1);
  const RelationPtr values = algebra.Values(rows);
  std::vector<std::string> names;
  names.reserve(values->columns.size());
  for (int i = 0; i < values->width(); ++i) names.push_back(fmt::format("EXPR${}", i));
  return algebra.Project(values, values->all_columns(), names);
}

RelationPtr BindSetOperation(const Query& query, const TableNames& tables, const Algebra& algebra) {
  std::vector<RelationPtr> operands;
  std::vector<Expressions> columns;
  std::vector<size_t> places;
  for (const Query& operand : query.operands) {
    operands.push_back(BindQuery(operand, tables, algebra));
    columns.push_back(operands.back()->all_columns());
    places.push_back(operand.place);
  }
  Unify(columns, places, algebra);
  if (query.kind != Query::Kind::kUnion && !query.distinct) {
    algebra.Refuse("INTERSECT ALL and EXCEPT ALL are not supported");
  }
  if (!algebra.diagnostics().ok()) return operands[0];
  const std::vector<std::string> names = NamesIn(*operands[0]);
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = algebra.Project(operands[i], columns[i], names);
  }

  const Expressions all = operands[0]->all_columns();
  if (query.kind == Query::Kind::kUnion) {
    const RelationPtr united = algebra.Unite(operands);
    return query.distinct ? algebra.Aggregate(united, all, {}) : united;
  }
  Expressions same;
  for (const Expression& column : all) {
    const Expression other = Shift(column, operands[0]->width());
    same.push_back(algebra.Call("not", {algebra.Call("is distinct from", {column, other})}));
  }
  const auto type = query.kind == Query::Kind::kIntersect ? proto::Join::SEMI : proto::Join::ANTI;
  return algebra.Join(type, algebra.Aggregate(operands[0], all, {}), operands[1], same);
}

}  // namespace

Subquery BindSubquery(const Query& query, const TableNames& tables, const NamedRows* outer,
                      const Algebra& algebra) {
  if (!algebra.diagnostics().ok()) return {algebra.Make({.operation = Relation::Refusal()})};
  TableNames visible = tables;
  for (const NamedQuery& named : query.with) {
    const Algebra own = algebra.Of(algebra.owner() + "." + named.name.text);
    RelationPtr rows = Rename(BindQuery(*named.query, visible, own), named.columns, own);
    visible.with[named.name.text] = std::move(rows);
  }
  const Algebra here = algebra.At(query.place);
  if (query.kind == Query::Kind::kSelect) return BindSelect(query, visible, outer, here);

  RelationPtr rows;
  if (query.kind == Query::Kind::kValues) {
    rows = BindValues(query, here);
  } else if (query.kind == Query::Kind::kNested) {
    rows = BindQuery(query.operands[0], visible, here);
  } else {
    rows = BindSetOperation(query, visible, here);
  }
  Scope scope = here.NewScope();
  scope.AddColumns(rows->schema());
  Expressions order;
  for (const OrderItem& item : query.order_by) {
    const std::optional<Expression> selected =
        SelectedBy(item, rows->all_columns(), NamesIn(*rows));
    order.push_back(selected ? *selected : Bind(item.value, scope, here.diagnostics()));
  }
  return {OrderAndLimit(rows, order, query, here), rows->width()};
}

RelationPtr BindQuery(const Query& query, const TableNames& tables, const Algebra& algebra) {
  return BindSubquery(query, tables, nullptr, algebra).rows;
}

RelationPtr Rename(const RelationPtr& rows, const std::vector<Identifier>& names,
                   const Algebra& algebra) {
  if (names.empty()) return rows;
  if (std::ssize(names) != rows->width()) {
    algebra.At(names[0].place)
        .Refuse("here are {} for {}", Counted(std::ssize(names), "name"),
                Counted(rows->width(), "column"));
  }
  std::vector<std::string> texts;
  texts.reserve(names.size());
  for (const Identifier& name : names) texts.push_back(name.text);
  return algebra.Project(rows, rows->all_columns(), texts);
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

RelationPtr OrderAndLimit(const RelationPtr& rows, const Expressions& order, const Query& query,
                          const Algebra& algebra) {
  if (!query.limit && query.offset > 0) algebra.Refuse("on a stream, OFFSET needs a LIMIT");
  if (!algebra.diagnostics().ok() || (order.empty() && !query.limit)) return rows;
  const Algebra::Frame frame{
      .order = order, .directions = DirectionsOf(query.order_by), .limit = true};
  if (!query.limit) return algebra.At(query.order_by[0].value.place).Over(rows, frame, {});

  const RelationPtr numbered = algebra.Number(rows, frame);
  const auto compared = [&](std::string_view test, int64_t bound) {
    return algebra.Call(test, {numbered->column(rows->width()), WordLiteral(Type::kBigint, bound)});
  };
  const Expressions range = {compared(">", query.offset),
                             compared("<=", query.offset + *query.limit)};
  return algebra.Project(algebra.Filter(numbered, range), rows->all_columns());
}

}  // namespace weir::planner
