// The syntax trees of queries, and their parser.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "planner/parser/parser.h"
#include "planner/parser/phrases.h"

namespace weir::planner {

struct OrderItem {
  Syntax value;
  bool descending = false;
  std::optional<bool> nulls_first;
};

struct OverClause {
  size_t place = 0;
  std::optional<Identifier> base;  // The WINDOW clause that it refers to or extends.
  std::vector<Syntax> partition_by;
  std::vector<OrderItem> order_by;
  bool framed = false;
  bool range = true;
  std::optional<Syntax> preceding;  // Absent: unbounded.
};

// One item of FROM.
struct TableSyntax {
  enum class Kind { kName, kQuery, kWindow, kUnnest, kJoin };
  enum class JoinType { kInner, kLeft, kRight, kFull };

  Kind kind = Kind::kName;
  size_t place = 0;
  std::optional<Identifier> alias;
  std::vector<Identifier> columns;  // Given with the alias.

  std::vector<Identifier> path;  // The name of a table, or of a window function.
  std::vector<Option> options;   // From an OPTIONS hint.
  std::optional<Syntax> as_of;   // FOR SYSTEM_TIME AS OF.
  std::shared_ptr<const Query> query;
  std::vector<TableSyntax> inputs;  // The two sides of a join, or a window function's table.

  std::vector<Syntax> arguments;  // A window's time column and intervals, or UNNEST's operand.
  std::vector<Syntax> partition_by;
  bool ordinality = false;

  JoinType join_type = JoinType::kInner;
  bool natural = false;
  std::vector<Identifier> using_columns;
  std::optional<Syntax> condition;
};

struct SelectItem {
  Syntax value;  // `*` and `t.*` are a kStar, with `t` for a qualifier.
  std::optional<Identifier> alias;
};

struct NamedQuery {
  Identifier name;
  std::vector<Identifier> columns;
  std::shared_ptr<const Query> query;
};

struct Query {
  enum class Kind { kSelect, kValues, kNested, kUnion, kIntersect, kExcept };

  Kind kind = Kind::kSelect;
  size_t place = 0;
  std::vector<NamedQuery> with;
  bool distinct = false;  // SELECT DISTINCT, or a set operation without ALL.

  std::vector<SelectItem> items;
  std::optional<TableSyntax> from;
  std::optional<Syntax> where;
  std::vector<Syntax> group_by;
  // Each lists indexes into `group_by`. One for a plain GROUP BY, and none without.
  std::vector<std::vector<int>> grouping_sets;
  std::optional<Syntax> having;
  std::vector<std::pair<Identifier, OverClause>> windows;
  std::optional<Syntax> qualify;
  std::vector<Option> state_ttls;  // From a STATE_TTL hint.

  std::vector<std::vector<Syntax>> rows;  // Of VALUES.
  std::vector<Query> operands;

  std::vector<OrderItem> order_by;
  int64_t offset = 0;
  std::optional<int64_t> limit;
};

Query ParseQuery(TokenStream& tokens);

// Whether a query in parentheses begins `ahead` tokens from here.
bool AtSubquery(const TokenStream& tokens, size_t ahead = 0);
std::shared_ptr<const Query> ParseSubquery(TokenStream& tokens);

// Parses what follows the word OVER.
std::shared_ptr<const OverClause> ParseOver(TokenStream& tokens);

}  // namespace weir::planner
