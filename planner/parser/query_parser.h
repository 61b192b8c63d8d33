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

// If `word` is next, reports that the feature `name` is not supported.
void RefuseUnsupported(const TokenStream& tokens, std::string_view word, std::string_view name);

// Reports an error if `levels` more levels of nesting would exceed the limit.
void CheckNesting(TokenStream& tokens, int levels);

// Counts one level of nesting while it exists. Every recursion of the query parser has one.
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
