// Fuses a GROUP BY with the window table function below it, if window_start and window_end are keys
// and are used nowhere else. The window operator then assigns rows to windows itself, instead of
// receiving a copy of each row for each of its windows.

#include <algorithm>
#include <utility>

#include "planner/optimizer/choose_operators.h"

namespace weir::planner {
namespace {

using proto::Expression;

bool SameSet(const Expressions& left, const Expressions& right) {
  const auto within = [](const Expressions& some, const Expressions& all) {
    return std::ranges::all_of(
        some, [&](const Expression& each) { return FindExpression(all, each).has_value(); });
  };
  return within(left, right) && within(right, left);
}

}  // namespace

RelationPtr FuseWindowAggregation(const Relation& relation, Optimizer& optimizer) {
  if (relation.as<Relation::Aggregate>() == nullptr) return nullptr;
  Relation::Aggregate aggregate = *relation.as<Relation::Aggregate>();
  const RelationPtr input = relation.inputs[0];
  const Optimizer::Merged merged = optimizer.Merge(input);
  const Calculation& between = merged.calculation;
  const RelationPtr function = merged.input;
  const auto* windows = function->as<Relation::Windows>();
  if (windows == nullptr) return nullptr;
  // Filter pushdown would move a random condition below the projections, which it then separates
  // from the window function.
  if (Calculation{.where = between.where}.is_random() && input->inputs[0] != function)
    return nullptr;

  const RelationPtr rows = function->inputs[0];
  const int width = rows->width();
  const auto ignores_bounds = [&](const Expression& each) { return ReadsOnly(each, 0, width); };
  const Expressions all_keys = std::exchange(aggregate.keys, {});
  Expressions partition;  // The keys that are not bounds, over `rows`.
  ColumnSet bounds;  // Those that are: 0 for window_start, 1 for window_end, 2 for window_time.
  bool fits = std::ranges::all_of(between.where, ignores_bounds);
  for (const Expression& key : all_keys) {
    const Expression below = Substitute(key, between.select);
    if (ignores_bounds(below)) {
      aggregate.keys.push_back(key);
      partition.push_back(below);
    } else {
      fits &= below.has_column();
      bounds.insert(below.column() - width);
    }
  }
  for (proto::Aggregate& each : aggregate.aggregates) {
    VisitExpressions(each, [&](Expression& value) {
      fits &= ignores_bounds(Substitute(value, between.select));
    });
  }
  if (windows->shape.shape == proto::Window::SESSION)
    fits &= SameSet(partition, windows->partition);
  if (!fits || !bounds.contains(0) || !bounds.contains(1)) return nullptr;

  // The aggregation keeps its input's columns, with NULL for the bounds, and gets those of `rows`.
  const PlanBuilder builder(relation.provenance);
  Expressions select = between.select;
  for (Expression& value : select) {
    if (!ignores_bounds(value)) value = NullLiteral(TypeOf(value));
  }
  for (int i = 0; i < width; ++i) select.push_back(rows->column(i));
  aggregate.windows =
      ResolveWindowTime(*windows, *optimizer.Preview(rows), PlanBuilder(function->provenance));
  aggregate.window_input_width = width;
  const RelationPtr filtered = builder.Filter(rows, between.where);
  const RelationPtr fused =
      builder.Aggregate(builder.Project(filtered, select, input->names()), aggregate);

  // Restore the order of the original aggregation's columns.
  Expressions values;
  const int first_bound = fused->width() - 3;
  for (const Expression& key : all_keys) {
    const std::optional<int> index = FindExpression(aggregate.keys, key);
    values.push_back(fused->column(
        index ? *index : first_bound + between.select[key.column()].column() - width));
  }
  for (int i = static_cast<int>(aggregate.keys.size()); i < first_bound; ++i) {
    values.push_back(fused->column(i));
  }
  return builder.Project(fused, values);
}

}  // namespace weir::planner
