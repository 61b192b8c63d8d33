// The parser behind ParseExpression. Operators are in parser.cc; literals and the functions that
// have keywords among their arguments are in special_forms.cc.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "planner/parser/parser.h"

namespace weir::planner {

// Recursive descent.
class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Syntax Expression();

 private:
  using Kind = Syntax::Kind;
  using Rule = Syntax (ExpressionParser::*)();

  // In order of precedence, the loosest first.
  Syntax Disjunction();
  Syntax Conjunction();
  Syntax Negation();
  Syntax Test();
  Syntax Comparison();
  Syntax Concatenation();
  Syntax Sum();
  Syntax Product();
  Syntax Signed();
  Syntax Element();
  Syntax Primary();

  Syntax Between(size_t place, const Syntax& value);
  Syntax Name();
  Syntax Case(size_t place);
  Syntax Subquery(Syntax call);

  // A literal that begins with a word, if one is next.
  std::optional<Syntax> TypedLiteral();
  Syntax TimeLiteral();
  Syntax IntervalLiteral();

  Syntax FunctionCall();
  void Arguments(Syntax& call);
  void CastArguments(Syntax& call);
  void KeywordArguments(Syntax& call);
  void TrimArguments(Syntax& call);
  void NullTreatment(Syntax& call);
  void JsonPathArguments(Syntax& call);
  void JsonConstructorArguments(Syntax& call);

  // Parses a unit that is in `names`, singular or plural, into a string literal.
  Syntax Unit(const std::vector<std::string>& names);

  // Takes the first of `words` that is next, and returns it. Empty if none is.
  std::string_view AcceptAny(std::initializer_list<std::string_view> words);

  // `a OR b OR c` is one call, so that a long list is not a deep one.
  Syntax Chain(std::string_view word, Rule operand);

  // Applies `rule` under the nesting limit. All recursion passes through here.
  Syntax Nested(Rule rule);

  static Syntax Leaf(Kind kind, size_t place, std::string_view text = "");

  template <typename... Operands>
  Syntax Call(std::string_view name, size_t place, Operands... operands) {
    Syntax call = Leaf(Kind::kCall, place, name);
    (Add(call, std::move(operands)), ...);
    return call;
  }

  void Add(Syntax& call, Syntax argument);
  void AddList(Syntax& call);
  void RefuseDepth(size_t place);

  size_t Place() const { return tokens_.Peek().place; }
  Diagnostics& diagnostics() const { return tokens_.diagnostics(); }

  TokenStream& tokens_;
};

// Whether a function is called without parentheses, like CURRENT_DATE.
bool IsNiladic(std::string_view lowercase_name);

}  // namespace weir::planner
