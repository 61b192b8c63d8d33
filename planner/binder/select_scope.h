// The expressions of one SELECT.
//
// They are all bound over the columns of FROM. An aggregate, an OVER or a subquery in one stands
// there as a placeholder: a column with a number far beyond those.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/binder/over_calls.h"
#include "planner/binder/query_binder.h"

namespace weir::planner {

// Columns come in ranges of kOuterColumns each.
enum Placeholder { kOwn, kOuter, kAggregate, kGroupingFlags, kScalar, kOver };

bool Holds(const proto::Expression& value, Placeholder kind);

// Replaces the placeholders of one kind by what `value_of` gives for their indexes.
proto::Expression Fill(const proto::Expression& value, Placeholder kind,
                       const std::function<proto::Expression(int)>& value_of);

bool IsCallOf(const Syntax& syntax, std::string_view function);

// Whether GROUP BY takes `function` for a window.
bool IsGroupWindow(std::string_view function);

// Binds the expressions, and collects the calls that their placeholders stand for. All that it is
// given outlives it.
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
    Algebra::Aggregates aggregates;
    std::vector<Expressions> flags;  // The arguments of GROUPING.
    std::vector<Scalar> scalars;
    std::vector<OverCall> overs;
  };

  // All that is computed after GROUP BY. A condition that the query lacks is TRUE.
  struct Clauses {
    std::vector<Placed> items;
    std::vector<std::string> names;
    Placed having;
    Placed qualify;
    std::vector<Placed> order;
  };

  // `outer` is null unless the query is a subquery.
  SelectScope(const Query& query, const TableNames& tables, const NamedRows& from,
              const NamedRows* outer, const Algebra& algebra);
  SelectScope(const SelectScope&) = delete;
  SelectScope& operator=(const SelectScope&) = delete;

  // These three take no aggregates and no OVER, and only the second takes an outer query's columns.
  proto::Expression BindKey(const Syntax& key);
  proto::Expression BindWhere(const Syntax& condition);
  // What IN looks for in its subquery. None for EXISTS.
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
  Algebra::Frame FrameOf(const OverClause& over);

  // Refuses a value that reads the outer query.
  proto::Expression Own(proto::Expression value, size_t place);

  const Query& query_;
  const TableNames& tables_;
  const NamedRows& from_;
  const Algebra& algebra_;
  Diagnostics& diagnostics_;
  Scope scope_;
  Calls calls_;

  // Of BindClauses.
  const Scope* clause_scope_ = nullptr;  // While aggregates and OVER may be used.
  const Syntax* window_ = nullptr;
  Expressions keys_;
  Clauses clauses_;
};

}  // namespace weir::planner
