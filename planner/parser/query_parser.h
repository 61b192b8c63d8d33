// What the parsers behind ParseQuery share. FROM is in from_parser.cc, GROUP BY in
// group_by_parser.cc, and the rest of a query in query_parser.cc.
#pragma once

#include <optional>
#include <string_view>

#include "planner/parser/query.h"

namespace weir::planner {

// What follows the word FROM.
TableSyntax ParseFrom(TokenStream& tokens);
TableSyntax ParseNamedTable(TokenStream& tokens);

// What follows the word GROUP. Sets the keys and the grouping sets of `query`.
void ParseGroupBy(TokenStream& tokens, Query& query);

// The name that a value or a table is given, with or without AS.
std::optional<Identifier> ParseAlias(TokenStream& tokens);

// If `word` is next, refuses it as the feature `name`.
void RefuseUnsupported(const TokenStream& tokens, std::string_view word, std::string_view name);

// Refuses a query that nests too deep, given `levels` more than the parsers are in.
void CheckNesting(TokenStream& tokens, int levels);

// One level of nesting, for as long as it lives. All recursion passes through one.
class NestingLevel {
 public:
  explicit NestingLevel(TokenStream& tokens) : nesting_(tokens.nesting()) {
    CheckNesting(tokens, 1);
    ++nesting_;
  }
  NestingLevel(const NestingLevel&) = delete;
  NestingLevel& operator=(const NestingLevel&) = delete;
  ~NestingLevel() { --nesting_; }

 private:
  int& nesting_;
};

}  // namespace weir::planner
