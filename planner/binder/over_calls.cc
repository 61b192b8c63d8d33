#include "planner/binder/over_calls.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "planner/binder/query_binder.h"

namespace weir::planner {
namespace {

using proto::Expression;

bool SameFrame(const Frame& left, const Frame& right) {
  const auto same_direction = [](const proto::SortKey& a, const proto::SortKey& b) {
    return a.descending() == b.descending() && a.nulls_first() == b.nulls_first();
  };
  return left.range == right.range && left.preceding == right.preceding &&
         std::ranges::equal(left.partition, right.partition, SameExpression) &&
         std::ranges::equal(left.order, right.order, SameExpression) &&
         std::ranges::equal(left.directions, right.directions, same_direction);
}

}  // namespace

Frame BindFrame(OverClause over, const Query& query,
                const std::function<proto::Expression(const Syntax&)>& bind,
                const PlanBuilder& builder) {
  if (over.base) {
    const auto named = std::ranges::find_if(
        query.windows, [&](const auto& each) { return each.first.text == over.base->text; });
    if (named == query.windows.end() || named->second.base) {
      builder.diagnostics().Refuse(over.base->place, "no WINDOW clause spells out {}",
                                   Quoted(over.base->text));
      return {};
    }
    OverClause base = named->second;
    if (!over.order_by.empty()) base.order_by = over.order_by;
    if (over.framed) std::tie(base.range, base.preceding) = std::tie(over.range, over.preceding);
    over = std::move(base);
  }
  Frame frame{.directions = DirectionsOf(over.order_by), .range = over.range};
  for (const Syntax& key : over.partition_by) frame.partition.push_back(bind(key));
  for (const OrderItem& item : over.order_by) frame.order.push_back(bind(item.value));
  if (!over.preceding) return frame;
  const Expression count = bind(*over.preceding);
  const bool whole = TypeOf(count).is_integer() && count.literal().has_integer();
  if (over.range && !(whole && count.literal().integer() == 0)) {
    frame.preceding = BindInterval(*over.preceding, builder);
  } else {
    frame.preceding = whole ? count.literal().integer() : -1;
  }
  if (*frame.preceding < 0)
    builder.diagnostics().Refuse(over.preceding->place, "this must be a constant, zero or more");
  return frame;
}

RelationPtr ComputeOvers(RelationPtr rows, std::vector<OverCall>& calls,
                         const PlanBuilder& builder) {
  for (OverCall& first : calls) {
    if (first.column || !first.aggregate) continue;
    Aggregates aggregates;
    for (OverCall& each : calls) {
      if (!each.aggregate || !SameFrame(first.frame, each.frame)) continue;
      each.column = ColumnExpression(rows->width() + static_cast<int>(aggregates.size()),
                                     FromProto(each.aggregate->type()));
      aggregates.push_back(*each.aggregate);
    }
    rows = builder.At(first.place).Over(rows, {first.frame, aggregates});
  }
  for (OverCall& first : calls) {
    if (first.column) continue;
    rows = builder.At(first.place).RowNumber(rows, {first.frame});
    for (OverCall& each : calls) {
      if (!each.aggregate && SameFrame(first.frame, each.frame)) {
        each.column = rows->column(rows->width() - 1);
      }
    }
  }
  return rows;
}

}  // namespace weir::planner
