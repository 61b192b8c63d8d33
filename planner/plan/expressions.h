// Taking checked expressions apart, and putting them together again.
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
using ColumnSet = std::set<int>;

// A call whose arguments have the types that the function takes.
proto::Expression CallOf(std::string_view function, const Type& result,
                         const Expressions& arguments);

bool IsCall(const proto::Expression& expression, std::string_view function, int arguments);
bool SameExpression(const proto::Expression& left, const proto::Expression& right);

// Where `expression` is in `list`. If it is not, Intern adds it.
std::optional<int> FindExpression(const Expressions& list, const proto::Expression& expression);
int Intern(const proto::Expression& expression, Expressions& list);

// The conditions that must all hold for `condition` to, and the way back.
Expressions Conjuncts(const proto::Expression& condition);
proto::Expression Conjunction(const Expressions& conditions);

void AddColumnsOf(const proto::Expression& expression, ColumnSet& columns);
ColumnSet ColumnsOf(const proto::Expression& expression);

// Whether it reads no columns but [begin, end).
bool ReadsOnly(const proto::Expression& expression, int begin, int end);

// Whether `value` is NULL whenever all of the columns [begin, end) are.
bool IsNullWith(const proto::Expression& value, int begin, int end);

// Replaces the outermost parts for which `replace` has a result.
using Replacer = std::function<std::optional<proto::Expression>(const proto::Expression&)>;
proto::Expression Replace(const proto::Expression& expression, const Replacer& replace);

// Replaces each column by its entry in `values`, by the column at its entry in `positions`, or by
// the one `distance` further on.
proto::Expression Substitute(const proto::Expression& expression, const Expressions& values);
proto::Expression Renumber(const proto::Expression& expression, const std::vector<int>& positions);
proto::Expression Shift(const proto::Expression& expression, int distance);

// Visits the expressions over a node's input that are not its keys or its time.
using ExpressionVisitor = std::function<void(proto::Expression&)>;
void VisitExpressions(proto::Aggregate& aggregate, const ExpressionVisitor& visit);
void VisitExpressions(proto::Node& node, const ExpressionVisitor& visit);

// Filters rows, then computes columns.
struct Calculation {
  // Whether it draws random values, which all of its readers must then be given alike.
  bool draws() const;
  bool deterministic() const;

  Expressions where;
  Expressions select;
};

// `calculation` over other columns: first the ones that `positions` gives for its own, then one for
// each of its calls such as NOW() and RAND(), which are added to `values`.
Calculation HoistNondeterministic(const Calculation& calculation, const std::vector<int>& positions,
                                  Expressions& values);

// One step that does `first` and then `second`. None if that would be too deep or too long, or
// would draw one random number twice.
std::optional<Calculation> Compose(const Calculation& first, const Calculation& second);

}  // namespace weir::planner
