// The small phrases that statements and queries share: names, lists, options and hints.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "planner/parser/tokens.h"

namespace weir::planner {

// `'key' = 'value'`, in WITH, SET or a hint.
struct Option {
  Identifier key;
  Identifier value;
};

// Parses a comma-separated list of at least one item.
void ParseList(TokenStream& tokens, const std::function<void()>& item);

// Whether a name, with or without quotes, is `ahead` tokens from here.
bool AtIdentifier(const TokenStream& tokens, size_t ahead = 0);

// `what` is for error messages, as in "a table's name".
Identifier ParseIdentifier(TokenStream& tokens, std::string_view what);
std::vector<Identifier> ParsePath(TokenStream& tokens, std::string_view what);
std::vector<Identifier> ParseColumnList(TokenStream& tokens);
Identifier ParseString(TokenStream& tokens, std::string_view what);
std::vector<Option> ParseOptions(TokenStream& tokens);

// Adds `newer` to `options`, in place of any with the same keys.
void Override(const std::vector<Option>& newer, std::vector<Option>& options);

// The options of the hint `name`, if the hint comment before the next token has it.
std::vector<Option> ParseHint(const TokenStream& tokens, std::string_view name);

}  // namespace weir::planner
