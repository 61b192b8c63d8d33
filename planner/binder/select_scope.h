// Binds the expressions of one SELECT.
//
// All of them are first bound over the columns of FROM. An aggregate, OVER call or subquery has no
// column yet, so it is represented by a placeholder: a column whose index is its kind times
// kOuterColumns, plus its position among the calls of that kind.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/binder/over_calls.h"
#include "planner/binder/query_binder.h"

namespace weir::planner {

// kOwn is an ordinary column of FROM, and kOuter a column of the enclosing query.
enum Placeholder { kOwn, kOuter, kAggregate, kGroupingFlags, kScalar, kOver };

bool Contains(const proto::Expression& value, Placeholder kind);

// Replaces each placeholder of one kind by value_of(its position).
proto::Expression ReplacePlaceholders(const proto::Expression& value, Placeholder kind,
                                      const std::function<proto::Expression(int)>& value_of);

bool IsCallOf(const Syntax& syntax, std::string_view function);

// Whether `function` is a group window, as in GROUP BY TUMBLE(...).
bool IsGroupWindow(std::string_view function);

// Also collects the calls behind the placeholders. The arguments of the constructor outlive it.
class SelectScope {
 public:
  struct Placed {
    proto::Expression value;
    size_t place = 0;
  };

  struct Scalar {
    size_t place = 0;
    Subquery subquery;
  };

  // By the index of their placeholders.
  struct Calls {
    Aggregates aggregates;
    std::vector<Expressions> flags;  // The arguments of GROUPING.
    std::vector<Scalar> scalars;
    std::vector<OverCall> overs;
  };

  // The expressions that are evaluated after GROUP BY. A missing condition is TRUE.
  struct Clauses {
    std::vector<Placed> items;
    std::vector<std::string> names;
    Placed having;
    Placed qualify;
    std::vector<Placed> order;
  };

  // `outer` is null unless the query is a subquery.
  SelectScope(const Query& query, const TableNames& tables, const NamedRows& from,
              const NamedRows* outer, const PlanBuilder& builder);
  SelectScope(const SelectScope&) = delete;
  SelectScope& operator=(const SelectScope&) = delete;

  // These three refuse aggregates and OVER. Only BindWhere allows an outer query's columns.
  proto::Expression BindKey(const Syntax& key);
  proto::Expression BindWhere(const Syntax& condition);
  // The left operand of IN. Empty for EXISTS.
  std::optional<proto::Expression> BindSought(const Syntax& test);

  // Call it once. If GROUP BY has a `window`, its start, end and time are the last of `keys`.
  Clauses BindClauses(const Syntax* window, const Expressions& keys);

  Calls& calls() { return calls_; }

 private:
  void AddItem(const SelectItem& item, const Scope& scope);
  bool ExpandRow(const Syntax& star, const Scope& scope);
  void AddOutput(Placed item, const std::string& name);

  std::optional<proto::Expression> Intercept(const Syntax& syntax);
  std::optional<proto::Expression> WindowProperty(const Syntax& call);
  proto::Expression SubqueryValue(const Syntax& syntax);
  std::optional<proto::Expression> Ranking(const Syntax& call);
  proto::Expression AggregateCall(const Syntax& call);
  proto::Expression AddAggregate(proto::Aggregate aggregate, const Type& type);
  proto::Expression AddOver(OverCall over, const Type& type);
  Frame FrameOf(const OverClause& over);

  // Refuses a value that reads the outer query.
  proto::Expression Own(proto::Expression value, size_t place);

  const Query& query_;
  const TableNames& tables_;
  const NamedRows& from_;
  const PlanBuilder& builder_;
  Diagnostics& diagnostics_;
  Scope scope_;
  Calls calls_;

  // Used during BindClauses.
  const Scope* clause_scope_ = nullptr;  // While aggregates and OVER may be used.
  const Syntax* window_ = nullptr;
  Expressions keys_;
  Clauses clauses_;
};

}  // namespace weir::planner
