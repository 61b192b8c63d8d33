// Moves the conditions of WHERE, HAVING and ON as close to the sources as they can go. On the way
// they can make an outer join inner, become join conditions, or bound a ROW_NUMBER.
//
// A condition never enters a join or aggregation of another view or statement. So all readers of a
// view share its state, and that state does not depend on them.

#include <algorithm>
#include <limits>
#include <utility>

#include "expr/determinism.h"
#include "planner/optimizer/passes.h"

namespace weir::planner {
namespace {

using proto::Expression;

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

// Whether `conditions` drop every row in which the columns [begin, end) are all NULL.
bool RejectNulls(const Expressions& conditions, int begin, int end) {
  return std::ranges::any_of(conditions, [&](const Expression& condition) {
    const bool not_null =
        IsCall(condition, "not", 1) && IsCall(condition.call().arguments(0), "is null", 1);
    return IsNullWith(not_null ? condition.call().arguments(0).call().arguments(0) : condition,
                      begin, end);
  });
}

// Takes out the conditions on the columns [begin, begin + width), and numbers those from zero.
Expressions ExtractSide(Expressions& conditions, int begin, int width) {
  Expressions taken = Extract(
      conditions, [&](const Expression& each) { return ReadsOnly(each, begin, begin + width); });
  for (Expression& each : taken) each = Shift(each, -begin);
  return taken;
}

// Narrows [first, last] by `condition`, if that compares the column `number` with a constant.
bool NarrowRange(const Expression& condition, int number, int64_t& first, int64_t& last) {
  if (condition.call().arguments_size() != 2) return false;
  const bool mirrored = condition.call().arguments(0).has_literal();
  const Expression& column = condition.call().arguments(mirrored ? 1 : 0);
  const Expression& constant = condition.call().arguments(mirrored ? 0 : 1);
  if (!column.has_column() || column.column() != number || !constant.literal().has_integer()) {
    return false;
  }
  const std::string& test = condition.call().function();
  if (test != "=" && test != "<" && test != "<=" && test != ">" && test != ">=") return false;
  const int64_t value = std::clamp<int64_t>(constant.literal().integer(), -1, kUnbounded - 2);
  const int strict = test.ends_with('=') ? 0 : 1;
  const bool upper = (test[0] == '<') != mirrored;
  if (test == "=" || upper) last = std::min(last, value - strict);
  if (test == "=" || !upper) first = std::max(first, value + strict);
  return true;
}

bool IsUnboundedRowNumber(const Relation& relation) {
  const auto* number = relation.as<Relation::RowNumber>();
  return number != nullptr && !number->last;
}

// Each method's `builder` has the provenance of the conditions. What they pass through takes it on.
class FilterPushdown {
 public:
  explicit FilterPushdown(Optimizer& optimizer) : optimizer_(optimizer) {}

  // The rows of `input` that meet `conditions`.
  RelationPtr Push(RelationPtr input, Expressions conditions, const PlanBuilder& builder) {
    if (conditions.empty() || !builder.diagnostics().ok()) return input;
    if (depth_ <= kMaxPlanDepth) {
      ++depth_;
      input = PushInto(input, conditions, builder);
      --depth_;
    }
    return builder.Filter(input, std::move(conditions));
  }

  // The join, with the conditions that read only one side pushed into that side.
  RelationPtr PushOnClause(Relation::Join join, RelationPtr left, RelationPtr right,
                           const PlanBuilder& builder) {
    if (!PadsRight(join.type) && join.type != proto::Join::ANTI) {
      left = Push(left, ExtractSide(join.conditions, 0, left->width()), builder);
    }
    if (!PadsLeft(join.type)) {
      right = Push(right, ExtractSide(join.conditions, left->width(), right->width()), builder);
    }
    return builder.Join(left, right, std::move(join));
  }

 private:
  // These apply as many of `conditions` as they can, and leave the others there.
  RelationPtr PushInto(RelationPtr input, Expressions& conditions, const PlanBuilder& builder) {
    if (input->as<Relation::Union>() != nullptr) {
      std::vector<RelationPtr> branches = input->inputs;
      for (RelationPtr& branch : branches) branch = Push(branch, conditions, builder);
      conditions.clear();
      return builder.Union(branches);
    }
    if (input->is_project_or_filter()) return IntoProjections(input, conditions, builder);
    if (IsUnboundedRowNumber(*input)) return IntoRowNumber(input, conditions, builder);
    if (input->provenance.owner != builder.owner()) return input;
    if (input->as<Relation::Join>() != nullptr) return IntoJoin(input, conditions, builder);
    if (input->as<Relation::Aggregate>() != nullptr)
      return IntoAggregate(input, conditions, builder);
    return input;
  }

  RelationPtr IntoProjections(RelationPtr input, Expressions& conditions,
                              const PlanBuilder& builder) {
    const auto [calculation, below] = optimizer_.Merge(input);
    // All readers must see the same random values, so they share that projection. The exception is
    // above a ROW_NUMBER, which needs the bound.
    if (calculation.is_random() && !IsUnboundedRowNumber(*below)) return input;
    const std::optional<Calculation> both =
        Compose(calculation, {conditions, input->all_columns()});
    if (!both) return input;
    conditions.clear();
    return builder.Project(Push(below, both->where, builder), calculation.select, input->names());
  }

  static RelationPtr IntoRowNumber(RelationPtr input, Expressions& conditions,
                                   const PlanBuilder& builder) {
    int64_t first = 1;
    int64_t last = kUnbounded;
    Expressions rest = conditions;
    Extract(rest, [&](const Expression& each) {
      return NarrowRange(each, input->width() - 1, first, last);
    });
    if (last == kUnbounded) return input;
    // For an empty range the conditions stay, and drop the one row that the Top-N emits.
    if (first <= last) conditions = std::move(rest);
    return builder.At(input->provenance.place)
        .RowNumber(input->inputs[0],
                   {input->as<Relation::RowNumber>()->frame, first, std::max(first, last)});
  }

  RelationPtr IntoJoin(RelationPtr input, Expressions& conditions, const PlanBuilder& builder) {
    Relation::Join join = *input->as<Relation::Join>();
    const auto* chosen = optimizer_.Preview(input)->as<Relation::Operator>();
    if (!builder.diagnostics().ok()) return input;
    const PlanBuilder at_join = builder.At(input->provenance.place);
    RelationPtr left = input->inputs[0];
    RelationPtr right = input->inputs[1];
    const int width = left->width();
    if (join.as_of) {
      return at_join.Join(Push(left, ExtractSide(conditions, 0, width), builder), right, join);
    }

    if (KeepsRight(join.type)) {
      const bool pads_left = PadsLeft(join.type) && !RejectNulls(conditions, 0, width);
      const bool pads_right =
          PadsRight(join.type) && !RejectNulls(conditions, width, input->width());
      join.type = pads_left ? (pads_right ? proto::Join::FULL : proto::Join::RIGHT)
                            : (pads_right ? proto::Join::LEFT : proto::Join::INNER);
    }
    if (join.type == proto::Join::INNER) {
      for (Expression& each : Extract(conditions, [](const Expression&) { return true; })) {
        join.conditions.push_back(std::move(each));
      }
    } else if (join.type == proto::Join::RIGHT) {
      right = Push(right, ExtractSide(conditions, width, right->width()), builder);
    } else if (join.type != proto::Join::FULL) {
      left = Push(left, ExtractSide(conditions, 0, width), builder);
    }
    // If ON alone makes it an interval or window join, it has no TTL to pass on.
    const proto::Join::Regular& ttls = chosen->spec.join().regular();
    join.right_ttl_ms = ttls.right_ttl_ms();
    return PushOnClause(std::move(join), left, right, at_join.WithTtl(ttls.left_ttl_ms()));
  }

  RelationPtr IntoAggregate(RelationPtr input, Expressions& conditions,
                            const PlanBuilder& builder) {
    const Expressions& keys = input->as<Relation::Aggregate>()->keys;
    if (keys.empty() || !std::ranges::all_of(keys, expr::IsDeterministic)) return input;
    Expressions rest = conditions;
    Expressions on_keys = Extract(rest, [&](const Expression& each) {
      return ReadsOnly(each, 0, static_cast<int>(keys.size()));
    });
    if (on_keys.empty()) return input;
    for (Expression& each : on_keys) each = Substitute(each, keys);
    Relation filtered = *input;
    filtered.inputs = {Push(input->inputs[0], on_keys, builder)};
    // The aggregation's state depends on whether its input is updating, so that must not change.
    if (optimizer_.Preview(input->inputs[0])->updated_by !=
        optimizer_.Preview(filtered.inputs[0])->updated_by) {
      return input;
    }
    conditions = std::move(rest);
    return builder.At(input->provenance.place).Add(std::move(filtered));
  }

  Optimizer& optimizer_;
  int depth_ = 0;  // Of the recursion. MergeProjections refuses a plan that is deeper.
};

}  // namespace

RelationPtr PushDownFilters(const Relation& relation, Optimizer& optimizer) {
  FilterPushdown pushdown(optimizer);
  const PlanBuilder builder(relation.provenance);
  if (const auto* filter = relation.as<Relation::Filter>()) {
    return pushdown.Push(relation.inputs[0], filter->conditions, builder);
  }
  const auto* join = relation.as<Relation::Join>();
  if (join == nullptr || join->as_of) return nullptr;
  return pushdown.PushOnClause(*join, relation.inputs[0], relation.inputs[1], builder);
}

}  // namespace weir::planner
