// From a query as it was written to the relation that it means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planner/optimizer/rewriter.h"
#include "planner/parser/query.h"

namespace weir::planner {

// What the names in FROM mean.
struct TableNames {
  // Refuses a name that it does not know, and returns some relation all the same.
  std::function<RelationPtr(const TableSyntax& syntax, const Algebra& algebra)> read;
  std::map<std::string, RelationPtr> with;  // These come first.
};

// After a mistake the relation may have any columns, or none.
RelationPtr BindQuery(const Query& query, const TableNames& tables, const Algebra& algebra);

// `rows` with `names` for its columns, or as it is if there are none.
RelationPtr Rename(const RelationPtr& rows, const std::vector<Identifier>& names,
                   const Algebra& algebra);

// The rest is what the binders of queries, of FROM and of SELECT share.

// A relation, and what its columns are called in a query.
struct NamedRows {
  struct Name {
    std::string qualifier;
    std::string name;
    proto::Expression value;
    bool only_qualified = false;  // A column of USING, which a merged one stands for.
  };

  // Adds the names to `scope`, after those that it has, and refuses a use of an ambiguous one.
  void Expose(Scope& scope, Diagnostics& diagnostics) const;

  RelationPtr rows;
  std::vector<Name> names;
  std::string table;  // If the rows are just those of a table or view.
};

NamedRows BindFrom(const Query& query, const TableNames& tables, const Algebra& algebra);

// The window that `function` (tumble, hop, cumulate or session) cuts with `arguments`, which are
// the time column and then its intervals.
RelationPtr BindWindows(const NamedRows& input, const std::string& function,
                        const std::vector<Syntax>& arguments, const Expressions& partition,
                        const Algebra& algebra);

// What the STATE_TTL hint of `query` says of `table`, or else the settings.
int64_t HintedTtl(const Query& query, const TableSyntax& table, const Algebra& algebra);

// The milliseconds of a constant interval.
int64_t BindInterval(const Syntax& syntax, const Algebra& algebra);

// In the conditions of a subquery, column i of the query around it is column kOuterColumns + i.
inline constexpr int kOuterColumns = 1 << 20;

struct Subquery {
  RelationPtr rows;
  int width = 0;            // The columns after these are there for `correlation`.
  Expressions correlation;  // What its WHERE says of the outer query.
  bool one_row = false;     // For each outer row: it aggregates without GROUP BY.
  bool counts = false;      // Its value over no rows is 0, not NULL.
};

// A query of the kind kSelect, whose WITH is in `tables`. `outer` may be null.
Subquery BindSelect(const Query& query, const TableNames& tables, const NamedRows* outer,
                    const Algebra& algebra);
Subquery BindSubquery(const Query& query, const TableNames& tables, const NamedRows* outer,
                      const Algebra& algebra);

// The ORDER BY and LIMIT of `query`, given the values that it orders by.
RelationPtr OrderAndLimit(const RelationPtr& rows, const Expressions& order, const Query& query,
                          const Algebra& algebra);
std::vector<proto::SortKey> DirectionsOf(const std::vector<OrderItem>& items);

// The value of ORDER BY 2 or ORDER BY alias, if `item` is such.
std::optional<proto::Expression> SelectedBy(const OrderItem& item, const Expressions& values,
                                            const std::vector<std::string>& names);

}  // namespace weir::planner
