// Binds a parsed query: resolves its names, checks its types, and builds its logical plan.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planner/binder/expression_binder.h"
#include "planner/parser/query.h"
#include "planner/plan/plan_builder.h"

namespace weir::planner {

// What the names in FROM mean.
struct TableNames {
  // For an unknown name it reports an error, and returns a placeholder.
  std::function<RelationPtr(const TableSyntax& syntax, const PlanBuilder& builder)> read;
  std::map<std::string, RelationPtr> with;  // The queries of WITH, which hide tables.
};

// After an error the relation may have any columns, or none.
RelationPtr BindQuery(const Query& query, const TableNames& tables, const PlanBuilder& builder);

// `rows` with its columns renamed. Unchanged if `names` is empty.
RelationPtr Rename(RelationPtr rows, const std::vector<Identifier>& names,
                   const PlanBuilder& builder);

// The rest is shared by the binders of queries, FROM and SELECT.

// A relation, and what its columns are called in a query.
struct NamedRows {
  struct Name {
    std::string qualifier;
    std::string name;
    proto::Expression value;
    bool only_qualified = false;  // A column in USING. Its bare name means the merged column.
  };

  // Adds the names that `scope` does not have yet. Using an ambiguous one is then an error.
  void AddTo(Scope& scope) const;

  RelationPtr rows = nullptr;
  std::vector<Name> names;
  std::string table;  // Set if the relation is a table or view, read directly.
};

NamedRows BindFrom(const Query& query, const TableNames& tables, const PlanBuilder& builder);

// `function` is tumble, hop, cumulate or session. `arguments` are the time column and the
// intervals.
RelationPtr BindWindows(const NamedRows& input, const std::string& function,
                        const std::vector<Syntax>& arguments, const Expressions& partition,
                        const PlanBuilder& builder);

// The state TTL of `table`: from the STATE_TTL hint of `query`, or else from the settings.
int64_t HintedTtl(const Query& query, const TableSyntax& table, const PlanBuilder& builder);

// The milliseconds of a constant interval.
int64_t BindInterval(const Syntax& syntax, const PlanBuilder& builder);

// In the conditions of a subquery, column i of the query around it is column kOuterColumns + i.
inline constexpr int kOuterColumns = 1 << 20;

struct Subquery {
  RelationPtr rows = nullptr;
  int width = 0;            // How many columns it selects. Any others are for `correlation`.
  Expressions correlation;  // The conditions of its WHERE that read the outer query.
  bool one_row = false;     // It aggregates without GROUP BY: one row per outer row.
  bool counts = false;      // Its value over no rows is 0, not NULL.
};

// A query of the kind kSelect, whose WITH is in `tables`. `outer` may be null.
Subquery BindSelect(const Query& query, const TableNames& tables, const NamedRows* outer,
                    const PlanBuilder& builder);
Subquery BindSubquery(const Query& query, const TableNames& tables, const NamedRows* outer,
                      const PlanBuilder& builder);

// Applies the ORDER BY and LIMIT of `query`. `order` holds the bound sort keys.
RelationPtr OrderAndLimit(RelationPtr rows, const Expressions& order, const Query& query,
                          const PlanBuilder& builder);
std::vector<proto::SortKey> DirectionsOf(const std::vector<OrderItem>& items);

// The selected value that `item` refers to, if it is a position (ORDER BY 2) or an alias.
std::optional<proto::Expression> SelectedBy(const OrderItem& item, const Expressions& values,
                                            const std::vector<std::string>& names);

}  // namespace weir::planner
