#include "planner/parser/phrases.h"

#include <utility>

namespace weir::planner {

void ParseList(TokenStream& tokens, const std::function<void()>& item) {
  do {
    item();
  } while (tokens.Accept(","));
}

bool AtIdentifier(const TokenStream& tokens, size_t ahead) {
  const Token::Kind kind = tokens.Peek(ahead).kind;
  return kind == Token::Kind::kWord || kind == Token::Kind::kQuotedName;
}

Identifier ParseIdentifier(TokenStream& tokens, std::string_view what) {
  if (!AtIdentifier(tokens)) tokens.RefuseNext(what);
  const Token& token = tokens.Take();
  return {token.text, token.place};
}

std::vector<Identifier> ParsePath(TokenStream& tokens, std::string_view what) {
  std::vector<Identifier> path;
  do {
    path.push_back(ParseIdentifier(tokens, what));
  } while (tokens.Accept("."));
  return path;
}

std::vector<Identifier> ParseColumnList(TokenStream& tokens) {
  std::vector<Identifier> names;
  tokens.Expect("(");
  ParseList(tokens, [&] { names.push_back(ParseIdentifier(tokens, "a column's name")); });
  tokens.Expect(")");
  return names;
}

Identifier ParseString(TokenStream& tokens, std::string_view what) {
  if (tokens.Peek().kind != Token::Kind::kString) {
    tokens.RefuseNext(fmt::format("{} in 'quotes'", what));
  }
  const Token& token = tokens.Take();
  return {token.text, token.place};
}

std::vector<Option> ParseOptions(TokenStream& tokens) {
  std::vector<Option> options;
  tokens.Expect("(");
  if (tokens.Accept(")")) return options;
  ParseList(tokens, [&] {
    Identifier key = ParseString(tokens, "a key");
    tokens.Expect("=");
    Override({{std::move(key), ParseString(tokens, "a value")}}, options);
  });
  tokens.Expect(")");
  return options;
}

void Override(const std::vector<Option>& newer, std::vector<Option>& options) {
  for (const Option& option : newer) {
    std::erase_if(options, [&](const Option& old) { return old.key.text == option.key.text; });
    options.push_back(option);
  }
}

std::vector<Option> ParseHint(const TokenStream& tokens, std::string_view name) {
  const Token& next = tokens.Peek();
  if (next.hints.empty()) return {};
  TokenStream hints(
      next.hints, [&](size_t offset) { return next.hints_place + offset; }, tokens.diagnostics());
  while (hints.Peek().kind != Token::Kind::kEnd) {
    if (hints.Accept(name)) return ParseOptions(hints);
    hints.Take();
  }
  return {};
}

}  // namespace weir::planner
