#include "planner/parser/parser.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>

#include "planner/parser/expression_parser.h"
#include "planner/parser/query.h"

namespace weir::planner {
namespace {

// BETWEEN and CASE repeat their operand, so a short text can stand for a huge tree.
constexpr size_t kMaxWeight = size_t{1} << 20;
constexpr size_t kNodeWeight = 32;

bool IsName(const Token& token) {
  return token.kind == Token::Kind::kWord || token.kind == Token::Kind::kQuotedName;
}

}  // namespace

bool IsNiladic(std::string_view lowercase_name) {
  return std::ranges::count(
             std::initializer_list<std::string_view>{"current_date", "current_time", "localtime",
                                                     "current_timestamp", "localtimestamp"},
             lowercase_name) > 0;
}

Syntax ExpressionParser::Expression() { return Nested(&ExpressionParser::Disjunction); }
Syntax ExpressionParser::Disjunction() { return Chain("or", &ExpressionParser::Conjunction); }
Syntax ExpressionParser::Conjunction() { return Chain("and", &ExpressionParser::Negation); }

Syntax ExpressionParser::Negation() {
  const size_t place = Place();
  if (!tokens_.Accept("not")) return Test();
  return Call("not", place, Nested(&ExpressionParser::Negation));
}

Syntax ExpressionParser::Test() {
  Syntax value = Comparison();
  for (size_t place = Place(); tokens_.Accept("is"); place = Place()) {
    const bool negated = tokens_.Accept("not");
    if (tokens_.Accept("distinct")) {
      tokens_.Expect("from");
      value = Call("is distinct from", place, std::move(value), Comparison());
    } else if (!AcceptAny({"null", "unknown"}).empty()) {
      value = Call("is null", place, std::move(value));
    } else if (tokens_.At("true") || tokens_.At("false")) {
      value = Call("is " + Lowercase(tokens_.Take().text), place, std::move(value));
    } else if (tokens_.Accept("json")) {
      tokens_.Accept("value");
      const std::string shape(AcceptAny({"scalar", "array", "object"}));
      value = Call(shape.empty() ? "is json" : "is json " + shape, place, std::move(value));
    } else {
      tokens_.RefuseNext("NULL, TRUE, FALSE, JSON or DISTINCT FROM");
    }
    if (negated) value = Call("not", place, std::move(value));
  }
  return value;
}

Syntax ExpressionParser::Comparison() {
  Syntax left = Concatenation();
  const size_t place = Place();
  if (const std::string_view symbol =
          AcceptAny({"=", "<>", "!=", "<", "<=", ">", ">=", "overlaps"});
      !symbol.empty()) {
    return Call(symbol == "!=" ? "<>" : symbol, place, std::move(left), Concatenation());
  }
  const bool negated = tokens_.Accept("not");
  if (tokens_.Accept("between")) {
    left = Between(place, left);
  } else if (tokens_.Accept("in")) {
    left = Call("in", place, std::move(left));
    if (AtSubquery(tokens_)) {
      left = Subquery(std::move(left));
    } else {
      tokens_.Expect("(");
      AddList(left);
      tokens_.Expect(")");
    }
  } else if (const std::string_view word = AcceptAny({"like", "similar"}); !word.empty()) {
    if (word == "similar") tokens_.Expect("to");
    left = Call(word == "like" ? word : "similar to", place, std::move(left), Concatenation());
    if (tokens_.Accept("escape")) Add(left, Concatenation());
  } else if (negated) {
    tokens_.RefuseNext("BETWEEN, IN, LIKE or SIMILAR TO");
  }
  return negated ? Call("not", place, std::move(left)) : std::move(left);
}

Syntax ExpressionParser::Between(size_t place, const Syntax& value) {
  const bool symmetric = AcceptAny({"symmetric", "asymmetric"}) == "symmetric";
  const Syntax first = Concatenation();
  tokens_.Expect("and");
  const Syntax second = Concatenation();
  const auto within = [&](const Syntax& lower, const Syntax& upper) {
    return Call("and", place, Call(">=", place, value, lower), Call("<=", place, value, upper));
  };
  if (!symmetric) return within(first, second);
  return Call("or", place, within(first, second), within(second, first));
}

Syntax ExpressionParser::Concatenation() { return Chain("||", &ExpressionParser::Sum); }

Syntax ExpressionParser::Sum() {
  Syntax left = Product();
  while (tokens_.At("+") || tokens_.At("-")) {
    const Token& sign = tokens_.Take();
    Syntax right = Product();
    if (left.kind == Kind::kInterval && sign.text == "+") std::swap(left, right);
    left = Call(sign.text, sign.place, std::move(left), std::move(right));
  }
  return left;
}

Syntax ExpressionParser::Product() {
  Syntax left = Signed();
  while (tokens_.At("*") || tokens_.At("/") || tokens_.At("%")) {
    const Token& sign = tokens_.Take();
    left = Call(sign.text, sign.place, std::move(left), Signed());
  }
  return left;
}

Syntax ExpressionParser::Signed() {
  if (!tokens_.At("-") && !tokens_.At("+")) return Element();
  const Token& sign = tokens_.Take();
  // The sign is part of the literal. Otherwise the smallest BIGINT would overflow.
  if (sign.text == "-" && tokens_.Peek().kind == Token::Kind::kNumber) {
    return Leaf(Kind::kNumber, sign.place, "-" + tokens_.Take().text);
  }
  Syntax value = Nested(&ExpressionParser::Signed);
  return sign.text == "-" ? Call("-", sign.place, std::move(value)) : std::move(value);
}

Syntax ExpressionParser::Element() {
  Syntax value = Primary();
  while (true) {
    const size_t place = Place();
    if (tokens_.Accept("[")) {
      value = Call("[]", place, std::move(value), Expression());
      tokens_.Expect("]");
    } else if (tokens_.Accept(".")) {
      if (!IsName(tokens_.Peek())) tokens_.RefuseNext("a field's name");
      const Token& field = tokens_.Take();
      value = Call(".", place, std::move(value), Leaf(Kind::kString, field.place, field.text));
    } else {
      return value;
    }
  }
}

Syntax ExpressionParser::Primary() {
  const size_t place = Place();
  const Token::Kind kind = tokens_.Peek().kind;
  if (kind == Token::Kind::kNumber) return Leaf(Kind::kNumber, place, tokens_.Take().text);
  if (kind == Token::Kind::kString) return Leaf(Kind::kString, place, tokens_.Take().text);
  if (tokens_.Accept("null")) return Leaf(Kind::kNull, place);
  if (const std::string_view truth = AcceptAny({"true", "false"}); !truth.empty()) {
    return Leaf(Kind::kBoolean, place, truth);
  }
  if (tokens_.Accept("case")) return Case(place);
  if (AtSubquery(tokens_)) return Subquery(Call("scalar", place));
  if (AtSubquery(tokens_, 1) && tokens_.Accept("exists")) return Subquery(Call("exists", place));
  if (tokens_.Accept("(")) {
    Syntax inner = Expression();
    if (tokens_.Accept(",")) {
      inner = Call("row", place, std::move(inner));
      AddList(inner);
    }
    tokens_.Expect(")");
    return inner;
  }
  if (std::optional<Syntax> literal = TypedLiteral()) return *std::move(literal);
  // Internal functions have a space in their names, and a quoted name must not reach them.
  const bool callable =
      IsName(tokens_.Peek()) && std::ranges::all_of(tokens_.Peek().text, [&](char c) {
        return kind == Token::Kind::kWord || absl::ascii_isalnum(c) || c == '_';
      });
  return callable && tokens_.At("(", 1) ? FunctionCall() : Name();
}

// Most keywords serve as names too, since fields are often called `timestamp` or `end`.
Syntax ExpressionParser::Name() {
  for (const std::string_view word : {"and", "or", "not", "when", "then", "else", "select"}) {
    if (tokens_.At(word)) tokens_.RefuseNext("a value");
  }
  if (!IsName(tokens_.Peek())) tokens_.RefuseNext("a value");
  const Token& first = tokens_.Take();
  if (tokens_.language() == Language::kScript && first.kind == Token::Kind::kWord &&
      IsNiladic(Lowercase(first.text))) {
    return Call(Lowercase(first.text), first.place);
  }
  if (!tokens_.Accept(".")) return Leaf(Kind::kName, first.place, first.text);
  if (!IsName(tokens_.Peek())) tokens_.RefuseNext("a column's name");
  Syntax name = Leaf(Kind::kName, first.place, tokens_.Take().text);
  name.qualifier = first.text;
  name.weight += first.text.size();
  return name;
}

Syntax ExpressionParser::Case(size_t place) {
  std::optional<Syntax> operand;
  if (!tokens_.At("when")) operand = Expression();
  Syntax call = Call("case", place);
  do {
    tokens_.Expect("when");
    const size_t when = Place();
    Syntax condition = operand ? Call("=", when, *operand, Expression()) : Expression();
    if (operand && tokens_.Accept(",")) {
      condition.text = "in";
      AddList(condition);
    }
    Add(call, std::move(condition));
    tokens_.Expect("then");
    Add(call, Expression());
  } while (tokens_.At("when"));
  Add(call, tokens_.Accept("else") ? Expression() : Leaf(Kind::kNull, place));
  tokens_.Expect("end");
  return call;
}

Syntax ExpressionParser::Subquery(Syntax call) {
  call.kind = Kind::kSubquery;
  call.query = ParseSubquery(tokens_);
  return call;
}

std::string_view ExpressionParser::AcceptAny(std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (tokens_.Accept(word)) return word;
  }
  return {};
}

Syntax ExpressionParser::Chain(std::string_view word, Rule operand) {
  Syntax first = (this->*operand)();
  if (!tokens_.At(word)) return first;
  Syntax call = Call(word, Place(), std::move(first));
  while (tokens_.Accept(word)) Add(call, (this->*operand)());
  return call;
}

Syntax ExpressionParser::Nested(Rule rule) {
  if (tokens_.nesting() >= kMaxExpressionDepth) {
    RefuseDepth(Place());
    return {};
  }
  ++tokens_.nesting();
  Syntax syntax = (this->*rule)();
  --tokens_.nesting();
  return syntax;
}

Syntax ExpressionParser::Leaf(Kind kind, size_t place, std::string_view text) {
  return {
      .kind = kind, .place = place, .text = std::string(text), .weight = kNodeWeight + text.size()};
}

void ExpressionParser::Add(Syntax& call, Syntax argument) {
  call.depth = std::max(call.depth, argument.depth + 1);
  call.weight += argument.weight;
  call.arguments.push_back(std::move(argument));
  if (call.depth > kMaxExpressionDepth) RefuseDepth(call.place);
  if (call.weight > kMaxWeight) {
    diagnostics().Refuse(call.place, "this expression is over 1 MiB when written out in full");
  }
}

void ExpressionParser::AddList(Syntax& call) {
  do {
    Add(call, Expression());
  } while (tokens_.Accept(","));
}

void ExpressionParser::RefuseDepth(size_t place) {
  diagnostics().Refuse(place, "expressions nest at most {} deep", kMaxExpressionDepth);
}

Syntax ParseExpression(TokenStream& tokens) { return ExpressionParser(tokens).Expression(); }

}  // namespace weir::planner
