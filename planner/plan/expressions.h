// Building, inspecting and rewriting bound expressions.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "common/data/type.h"
#include "planner/plan/literals.h"
#include "proto/graph.pb.h"

namespace weir::planner {

using Expressions = std::vector<proto::Expression>;
using Aggregates = std::vector<proto::Aggregate>;
using ColumnSet = std::set<int>;

proto::Expression ColumnExpression(int index, const Type& type);
Type TypeOf(const proto::Expression& expression);
int DepthOf(const proto::Expression& expression);  // One for a column or a literal.

// A call without overload resolution or casts. CallBinder does those.
proto::Expression CallOf(std::string_view function, const Type& result,
                         const Expressions& arguments);

bool IsCall(const proto::Expression& expression, std::string_view function, int arguments);
bool SameExpression(const proto::Expression& left, const proto::Expression& right);

// The index of `expression` in `list`. Intern appends it if it is missing.
std::optional<int> FindExpression(const Expressions& list, const proto::Expression& expression);
int Intern(const proto::Expression& expression, Expressions& list);

// Splits `a AND b AND c` into its parts, and joins such parts again.
Expressions Conjuncts(const proto::Expression& condition);
proto::Expression Conjunction(const Expressions& conditions);

// Moves the deterministic conditions that pass `test` out of `conditions`, and returns them. Moving
// one such as RAND() < 0.5 would change how often it is evaluated.
Expressions Extract(Expressions& conditions,
                    const std::function<bool(const proto::Expression&)>& test);

void AddColumnsOf(const proto::Expression& expression, ColumnSet& columns);
ColumnSet ColumnsOf(const proto::Expression& expression);

// Whether all the columns that `expression` reads are in [begin, end).
bool ReadsOnly(const proto::Expression& expression, int begin, int end);

// Whether `value` is NULL whenever all of the columns [begin, end) are.
bool IsNullWith(const proto::Expression& value, int begin, int end);

// Replaces the outermost parts for which `replace` has a result.
using Replacer = std::function<std::optional<proto::Expression>(const proto::Expression&)>;
proto::Expression Replace(const proto::Expression& expression, const Replacer& replace);

// These replace column i by values[i], by column positions[i], and by column i + distance.
proto::Expression Substitute(const proto::Expression& expression, const Expressions& values);
proto::Expression Renumber(const proto::Expression& expression, const std::vector<int>& positions);
proto::Expression Shift(const proto::Expression& expression, int distance);

// Visits the expressions over a node's input that are not its keys or its time.
using ExpressionVisitor = std::function<void(proto::Expression&)>;
void VisitExpressions(proto::Aggregate& aggregate, const ExpressionVisitor& visit);
void VisitExpressions(proto::Node& node, const ExpressionVisitor& visit);

// Filters rows, then computes columns.
struct Calculation {
  // Whether it calls RAND() or the like. It then runs once, so all readers see the same values.
  bool is_random() const;
  bool deterministic() const;

  Expressions where;
  Expressions select;
};

// Moves calls such as NOW() and RAND() out of `calculation`, and appends them to `values`. The
// result reads each of them from the column with its index there, and reads column i from
// positions[i].
Calculation HoistNondeterministic(const Calculation& calculation, const std::vector<int>& positions,
                                  Expressions& values);

// One calculation that does `first` and then `second`. Empty if it would be too deep or too long,
// or would evaluate a nondeterministic value twice. MergeCalculations also refuses a random
// `first`.
std::optional<Calculation> Compose(const Calculation& first, const Calculation& second);
std::optional<Calculation> MergeCalculations(const Calculation& first, const Calculation& second);

}  // namespace weir::planner
