// Binds one SELECT, clause by clause from WHERE to LIMIT. Each step adds to the relation, and
// replaces its kind of placeholder (see select_scope.h) by real columns.

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/base/text.h"
#include "planner/binder/grouping.h"
#include "planner/binder/over_calls.h"
#include "planner/binder/query_binder.h"
#include "planner/binder/select_scope.h"
#include "planner/binder/subqueries.h"

namespace weir::planner {
namespace {

using proto::Expression;
using Placed = SelectScope::Placed;

class SelectBinder {
 public:
  SelectBinder(const Query& query, const TableNames& tables, const NamedRows* outer,
               const PlanBuilder& builder)
      : query_(query),
        tables_(tables),
        builder_(builder),
        diagnostics_(builder.diagnostics()),
        from_(BindFrom(query, tables, builder)),
        rows_(from_.rows),
        scope_(query, tables, from_, outer, builder),
        calls_(scope_.calls()) {}

  // Stops at the first error, after which expressions may not match the relation.
  Subquery Bind() && {
    constexpr std::array kSteps = {&SelectBinder::GroupKeys, &SelectBinder::Where,
                                   &SelectBinder::Clauses,   &SelectBinder::Group,
                                   &SelectBinder::Having,    &SelectBinder::Overs,
                                   &SelectBinder::Output};
    for (const auto step : kSteps) {
      if (diagnostics_.ok()) (this->*step)();
    }
    if (!diagnostics_.ok()) return {rows_};
    result_.rows = rows_;
    return std::move(result_);
  }

 private:
  void GroupKeys() {
    for (const Syntax& key : query_.group_by) {
      if (key.kind == Syntax::Kind::kCall && IsGroupWindow(key.text)) {
        if (window_ != nullptr || query_.grouping_sets.size() > 1) {
          diagnostics_.Refuse(key.place, "GROUP BY takes one window, and then no grouping sets");
        }
        window_ = &key;
      } else {
        keys_.push_back(scope_.BindKey(key));
        if (!ReadsOnly(keys_.back(), 0, kOuterColumns)) {
          diagnostics_.Refuse(key.place, "GROUP BY cannot hold OVER, GROUPING or a subquery");
        }
      }
    }
    sets_ = query_.grouping_sets;
    if (window_ != nullptr && diagnostics_.ok()) GroupWindow();
  }

  // GROUP BY TUMBLE(...) becomes the window table function, grouped by its three window columns.
  void GroupWindow() {
    const int count = window_->text == "hop" ? 3 : 2;
    if (std::ssize(window_->arguments) != count) {
      return diagnostics_.Refuse(window_->place,
                                 "here {} takes a time and {}; for an offset, use it in FROM",
                                 window_->text, Counted(count - 1, "interval"));
    }
    rows_ =
        BindWindows(from_, window_->text, window_->arguments, keys_, builder_.At(window_->place));
    for (int i = from_.rows->width(); i < rows_->width(); ++i) keys_.push_back(rows_->column(i));
    sets_ = {std::vector<int>(keys_.size())};
    std::iota(sets_[0].begin(), sets_[0].end(), 0);
  }

  void Where() {
    if (!query_.where) return;
    std::vector<const Syntax*> plain;
    std::vector<std::pair<const Syntax*, bool>> tests;
    Divide(*query_.where, plain, tests);
    Expressions conditions;
    for (const Syntax* each : plain) {
      for (Expression& part : Conjuncts(scope_.BindWhere(*each))) {
        if (Contains(part, kOver) || Contains(part, kGroupingFlags)) {
          diagnostics_.Refuse(
              each->place, "WHERE cannot hold OVER or GROUPING; filter in a query around this one");
        }
        (Contains(part, kOuter) ? result_.correlation : conditions).push_back(std::move(part));
      }
    }
    if (std::ranges::any_of(result_.correlation,
                            [](const auto& each) { return Contains(each, kScalar); })) {
      builder_.Refuse("a condition on both an outer query and a subquery is not supported");
    }
    Filter(std::move(conditions));
    for (const auto& [test, negated] : tests) {
      const std::optional<Expression> sought = scope_.BindSought(*test);
      const PlanBuilder here = builder_.At(test->place);
      rows_ = FilterBySubquery(rows_, BindSubquery(*test->query, tables_, &from_, here), sought,
                               negated, here);
    }
  }

  // Splits an AND. [NOT] IN and [NOT] EXISTS subqueries go to `tests`, and the rest to `plain`.
  static void Divide(const Syntax& condition, std::vector<const Syntax*>& plain,
                     std::vector<std::pair<const Syntax*, bool>>& tests) {
    const bool negated = IsCallOf(condition, "not");
    const Syntax& test = negated ? condition.arguments[0] : condition;
    if (IsCallOf(condition, "and")) {
      for (const Syntax& part : condition.arguments) Divide(part, plain, tests);
    } else if (test.kind == Syntax::Kind::kSubquery && test.text != "scalar") {
      tests.emplace_back(&test, negated);
    } else {
      plain.push_back(&condition);
    }
  }

  // Conditions without a scalar subquery come first, so that fewer rows reach the subquery's join.
  void Filter(Expressions conditions) {
    if (!diagnostics_.ok()) return;
    Expressions later =
        Extract(conditions, [](const Expression& each) { return Contains(each, kScalar); });
    for (Expressions* some : {&conditions, &later}) {
      for (Expression& each : *some) JoinScalars(each);
      rows_ = builder_.Filter(rows_, *some);
    }
  }

  void Clauses() { clauses_ = scope_.BindClauses(window_, keys_); }

  // Visits every expression that is evaluated after GROUP BY.
  void VisitClauses(const std::function<void(Expression&, size_t place)>& visit) {
    for (std::vector<Placed>* list : {&clauses_.items, &clauses_.order}) {
      for (Placed& each : *list) visit(each.value, each.place);
    }
    for (Placed* each : {&clauses_.having, &clauses_.qualify}) visit(each->value, each->place);
    for (OverCall& over : calls_.overs) {
      for (Expressions* list : {&over.frame.partition, &over.frame.order}) {
        for (Expression& each : *list) visit(each, over.place);
      }
      if (!over.aggregate) continue;
      VisitExpressions(*over.aggregate, [&](Expression& each) { visit(each, over.place); });
    }
  }

  void Group() {
    result_.one_row = sets_.empty() && (!calls_.aggregates.empty() || query_.having);
    if (result_.one_row) sets_ = {{}};
    if (sets_.empty()) {
      if (!calls_.flags.empty()) builder_.Refuse("GROUPING needs a GROUP BY");
      return;
    }
    NoteCounts();
    for (proto::Aggregate& aggregate : calls_.aggregates) {
      VisitExpressions(aggregate, [this](Expression& each) { JoinScalars(each); });
    }
    const Expressions correlated = GroupByCorrelation(result_.correlation, 0, builder_);
    if (!diagnostics_.ok()) return;
    for (const Expression& key : correlated) {
      for (std::vector<int>& set : sets_) set.push_back(static_cast<int>(keys_.size()));
      keys_.push_back(key);
    }
    const int64_t ttl_ms = query_.from ? HintedTtl(query_, *query_.from, builder_) : 0;
    Relation::Aggregate aggregate{keys_, calls_.aggregates};
    if (window_ != nullptr) aggregate.group_window_place = window_->place;
    grouping_.emplace(rows_, std::move(aggregate), sets_, builder_.WithTtl(ttl_ms));
    rows_ = grouping_->rows();
    VisitClauses([this](Expression& value, size_t place) {
      const PlanBuilder here = builder_.At(place);
      value = grouping_->Regroup(value, here);
      value = ReplacePlaceholders(value, kAggregate,
                                  [this](int index) { return grouping_->aggregate(index); });
      value = ReplacePlaceholders(value, kGroupingFlags, [&](int index) {
        return grouping_->Flags(calls_.flags[index], here);
      });
    });
    for (Expression& each : result_.correlation) {
      each = ReplacePlaceholders(
          each, kOwn, [&](int index) { return grouping_->Regroup(correlated[index], builder_); });
    }
  }

  // A correlated subquery becomes a LEFT JOIN, which gives NULL for an outer row without a match.
  // That is right for SUM or MAX. For a bare COUNT it is replaced by 0, and the rest is refused.
  void NoteCounts() {
    if (!result_.one_row) return;
    const auto counts = [this](int column) {
      return column / kOuterColumns == kAggregate &&
             calls_.aggregates[column % kOuterColumns].function() == proto::Aggregate::COUNT;
    };
    const Expression& value = clauses_.items[0].value;
    result_.counts = value.has_column() && counts(value.column()) && !query_.having;
    if (!result_.counts && !result_.correlation.empty() && !IsNullWithoutRows(value)) {
      builder_.Refuse(
          "a correlated subquery whose value over no rows may not be NULL is supported only as a "
          "bare COUNT; compute the rest outside it");
    }
  }

  bool IsNullWithoutRows(const Expression& value) const {
    for (int index = 0; index < std::ssize(calls_.aggregates); ++index) {
      const int column = kAggregate * kOuterColumns + index;
      if (calls_.aggregates[index].function() != proto::Aggregate::COUNT &&
          IsNullWith(value, column, column + 1)) {
        return true;
      }
    }
    return false;
  }

  void Having() {
    Filter(Conjuncts(std::exchange(clauses_.having.value, WordLiteral(Type::kBoolean, 1))));
  }

  void JoinScalars(Expression& value) {
    value = ReplacePlaceholders(value, kScalar, [this](int index) {
      Subquery subquery = calls_.scalars[index].subquery;
      const PlanBuilder here = builder_.At(calls_.scalars[index].place);
      for (Expression& condition : subquery.correlation) {
        if (!grouping_) break;
        condition = ReplacePlaceholders(condition, kOuter, [&](int column) {
          return Shift(grouping_->Regroup(from_.rows->column(column), here), kOuterColumns);
        });
      }
      return JoinScalarSubquery(rows_, std::move(subquery), here);
    });
  }

  void Overs() {
    VisitClauses([this](Expression& value, size_t /*place*/) { JoinScalars(value); });
    rows_ = ComputeOvers(rows_, calls_.overs, builder_);
    VisitClauses([this](Expression& value, size_t /*place*/) {
      value = ReplacePlaceholders(value, kOver,
                                  [this](int index) { return *calls_.overs[index].column; });
    });
    Filter(Conjuncts(clauses_.qualify.value));
  }

  void Output() {
    Expressions values;
    for (const Placed& item : clauses_.items) values.push_back(item.value);
    result_.width = static_cast<int>(values.size());
    if (!result_.correlation.empty()) return OutputCorrelated(std::move(values));

    Expressions order;
    for (const Placed& each : clauses_.order) {
      order.push_back(ColumnExpression(Intern(each.value, values), TypeOf(each.value)));
      if (query_.distinct && std::ssize(values) > result_.width) {
        diagnostics_.Refuse(each.place, "after DISTINCT, ORDER BY takes what is selected");
      }
    }
    rows_ = builder_.Project(rows_, values, clauses_.names);
    if (query_.distinct) rows_ = builder_.Aggregate(rows_, {rows_->all_columns()});
    // The last projection drops the sort keys. It also follows random values, where it keeps a
    // GROUP BY above from being fused with a window function below. Stored state depends on that.
    if (order.empty() && !query_.limit && query_.offset == 0 &&
        !Calculation{.select = values}.is_random())
      return;
    values = rows_->all_columns();
    values.resize(result_.width);
    rows_ = builder_.Project(OrderAndLimit(rows_, order, query_, builder_), values, clauses_.names);
  }

  void OutputCorrelated(Expressions values) {
    if (query_.limit || !calls_.overs.empty()) {
      builder_.Refuse("LIMIT and OVER in a correlated subquery are not supported");
    }
    for (Expression& each : result_.correlation) {
      each = ReplacePlaceholders(each, kOwn, [&](int column) {
        return ColumnExpression(Intern(rows_->column(column), values), rows_->columns[column].type);
      });
    }
    rows_ = builder_.Project(rows_, values, clauses_.names);
    if (query_.distinct) rows_ = builder_.Aggregate(rows_, {rows_->all_columns()});
  }

  const Query& query_;
  const TableNames& tables_;
  const PlanBuilder& builder_;
  Diagnostics& diagnostics_;
  const NamedRows from_;
  RelationPtr rows_;  // The result of the steps so far.
  SelectScope scope_;
  SelectScope::Calls& calls_;

  Expressions keys_;
  std::vector<std::vector<int>> sets_;
  const Syntax* window_ = nullptr;  // In GROUP BY.
  std::optional<Grouping> grouping_;

  SelectScope::Clauses clauses_;
  Subquery result_;
};

}  // namespace

Subquery BindSelect(const Query& query, const TableNames& tables, const NamedRows* outer,
                    const PlanBuilder& builder) {
  return SelectBinder(query, tables, outer, builder).Bind();
}

}  // namespace weir::planner
