// The syntax trees of a script's statements, and their parser.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "planner/parser/query.h"
#include "planner/parser/table.h"

namespace weir::planner {

using TablePath = std::vector<Identifier>;

struct SetStatement {
  Option option;
};

struct ResetStatement {
  std::optional<Identifier> key;  // Absent: all.
};

struct CreateTable {
  // LIKE, and which parts of the other table it leaves out: "options", "watermarks" and so on.
  struct Like {
    TablePath path;
    std::vector<std::string> excluded;
  };

  TablePath path;
  bool if_not_exists = false;
  Table table;  // Its keys are not resolved yet. Their column names follow.
  std::vector<Identifier> primary_key;
  std::vector<Identifier> partition_keys;
  std::optional<Like> like;
  std::shared_ptr<const Query> query;  // Of CREATE TABLE ... AS.
};

struct CreateView {
  TablePath path;
  bool if_not_exists = false;
  NamedQuery view;
};

struct DropStatement {
  TablePath path;
  bool view = false;
  bool if_exists = false;
};

// CREATE FUNCTION name AS 'registered' USING LIBRARY 'library'.
struct CreateFunction {
  Identifier name;
  bool if_not_exists = false;
  Identifier registered;
  Identifier library;
};

struct DropFunction {
  Identifier name;
  bool if_exists = false;
};

// INSERT INTO, or a bare SELECT if `path` is empty.
struct Insert {
  TablePath path;
  std::vector<Option> options;
  std::vector<SelectItem> partition;  // PARTITION (column = value). The alias is the column.
  std::vector<Identifier> columns;
  std::shared_ptr<const Query> query;
  std::string words;  // The statement's text, without spacing and comments.
};

// One INSERT or query, or a statement set.
struct Execute {
  std::vector<Insert> inserts;
  bool explain = false;
};

using Statement = std::variant<SetStatement, ResetStatement, CreateTable, CreateView, DropStatement,
                               CreateFunction, DropFunction, Execute>;

// Parses a statement and its semicolon. One that Weir ignores gives a notice and an empty result.
std::optional<Statement> ParseStatement(TokenStream& tokens);

}  // namespace weir::planner
