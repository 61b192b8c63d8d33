// The literals that begin with a word, and the calls that have keywords among their arguments.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include <absl/strings/ascii.h>

#include "common/data/value_text.h"
#include "common/time/calendar.h"
#include "expr/function.h"
#include "planner/parser/expression_parser.h"
#include "planner/parser/query.h"

namespace weir::planner {
namespace {

// The milliseconds in an interval such as '1 12:30' DAY TO MINUTE. Seconds may have a fraction,
// down to milliseconds.
std::optional<int64_t> IntervalMs(std::string_view text, std::string_view first,
                                  std::string_view last) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 4> kParts = {
      {{"day", kDayMs}, {"hour", 3'600'000}, {"minute", 60'000}, {"second", 1000}}};
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  double ms = 0;
  bool begun = false;
  for (const auto& [unit, unit_ms] : kParts) {
    begun |= unit == first;
    if (!begun) continue;
    const std::string_view digits = text.substr(0, text.find(unit == "day" ? ' ' : ':'));
    const std::string_view allowed = unit == "second" ? "0123456789." : "0123456789";
    double count = 0;
    if (digits.empty() || digits.find_first_not_of(allowed) != std::string_view::npos ||
        std::from_chars(digits.begin(), digits.end(), count).ptr != digits.end() || count > 1e10) {
      break;
    }
    if (const size_t point = digits.find('.');
        point != std::string_view::npos &&
        digits.find_first_not_of('0', point + 4) != std::string_view::npos) {
      break;
    }
    ms += count * static_cast<double>(unit_ms);
    if (unit == last && digits.size() == text.size()) return std::llround(negative ? -ms : ms);
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  return std::nullopt;
}

// The months in '1-6' YEAR TO MONTH.
std::optional<int64_t> IntervalMonths(std::string_view text) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  uint32_t years = 0;
  uint32_t months = 0;
  const auto first = std::from_chars(text.begin(), text.end(), years);
  if (first.ec != std::errc() || text.end() - first.ptr < 2 || *first.ptr != '-' ||
      std::from_chars(first.ptr + 1, text.end(), months).ptr != text.end()) {
    return std::nullopt;
  }
  return sign * (int64_t{years} * 12 + months);
}

}  // namespace

std::optional<Syntax> ExpressionParser::TypedLiteral() {
  const size_t place = Place();
  if (tokens_.At("[", 1) && (tokens_.At("array") || tokens_.At("map"))) {
    Syntax call = Call(Lowercase(tokens_.Take().text), place);
    tokens_.Expect("[");
    AddList(call);
    tokens_.Expect("]");
    return call;
  }
  const auto before = [&](Token::Kind kind, size_t ahead = 1) {
    return tokens_.Peek(ahead).kind == kind;
  };
  const bool text = before(Token::Kind::kString);
  if (tokens_.At("interval") &&
      (text || before(Token::Kind::kNumber) ||
       ((tokens_.At("-", 1) || tokens_.At("+", 1)) && before(Token::Kind::kString, 2)))) {
    return IntervalLiteral();
  }
  if (tokens_.At("timestamp") && tokens_.At("with", 1) && tokens_.At("local", 2)) {
    return TimeLiteral();
  }
  if (!text) return std::nullopt;
  if (tokens_.At("timestamp") || tokens_.At("date") || tokens_.At("time")) return TimeLiteral();
  if (!tokens_.Accept("x")) return std::nullopt;
  const std::string& digits = tokens_.Peek().text;
  if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
    diagnostics().Refuse(place, "write bytes as pairs of hexadecimal digits, as in x'00ff'");
  }
  return Call("unhex", place, Leaf(Kind::kString, place, tokens_.Take().text));
}

// The literal's precision is its number of fractional digits.
Syntax ExpressionParser::TimeLiteral() {
  Type type = ParseType(tokens_);
  if (tokens_.Peek().kind != Token::Kind::kString) tokens_.RefuseNext("a time in quotes");
  const Token& literal = tokens_.Take();
  if (type.kind() == Type::kTime ||
      (type.is_timestamp() && tokens_.language() == Language::kScript)) {
    type = Type::WithPrecision(type.kind(), FractionDigitsIn(literal.text));
  }
  Syntax call = Call("cast", literal.place, Leaf(Kind::kString, literal.place, literal.text));
  call.type = type;
  return call;
}

Syntax ExpressionParser::IntervalLiteral() {
  const size_t place = tokens_.Take().place;
  const bool negative = AcceptAny({"-", "+"}) == "-";
  const Token& token = tokens_.Take();
  std::string count = token.text.substr(token.text.starts_with('+') ? 1 : 0);
  if (negative) count = count.starts_with('-') ? count.substr(1) : "-" + count;

  // A precision, as in DAY(3), does not change the interval's value.
  const auto next_unit = [&] {
    std::string unit = Unit(expr::TimeUnitNames()).text;
    if (tokens_.Accept("(")) {
      do {
        if (tokens_.Peek().kind != Token::Kind::kNumber) tokens_.RefuseNext("a number of digits");
        tokens_.Take();
      } while (tokens_.Accept(","));
      tokens_.Expect(")");
    }
    return unit;
  };
  std::string unit = next_unit();
  const std::string last = tokens_.Accept("to") ? next_unit() : unit;
  if (last != unit || count.find('.') != std::string::npos) {
    const bool months = unit == "year" && last == "month";
    const std::optional<int64_t> size =
        months ? IntervalMonths(count) : IntervalMs(count, unit, last);
    if (!size) {
      diagnostics().Refuse(
          token.place,
          "write an interval as in '90' MINUTE, '1.5' SECOND, '1 12:30:00' DAY TO "
          "SECOND or '1-6' YEAR TO MONTH; it holds nothing finer than a millisecond");
    }
    unit = months ? "month" : "millisecond";
    count = std::to_string(size.value_or(0));
  }
  Syntax interval = Leaf(Kind::kInterval, place, unit);
  Add(interval, Leaf(Kind::kNumber, token.place, count));
  return interval;
}

Syntax ExpressionParser::FunctionCall() {
  const Token& name = tokens_.Take();
  Syntax call = Call(Lowercase(name.text), name.place);
  tokens_.Expect("(");
  Arguments(call);
  NullTreatment(call);
  tokens_.Expect(")");
  if (tokens_.At("within") && tokens_.At("group", 1)) {
    diagnostics().Refuse(Place(), "WITHIN GROUP is not supported by this release");
  }
  if (tokens_.Accept("filter")) {
    tokens_.Expect("(");
    tokens_.Expect("where");
    Add(call, Expression());
    call.filter.push_back(std::move(call.arguments.back()));
    call.arguments.pop_back();
    tokens_.Expect(")");
  }
  NullTreatment(call);
  if (tokens_.Accept("over")) call.over = ParseOver(tokens_);
  return call;
}

void ExpressionParser::NullTreatment(Syntax& call) {
  if (!tokens_.At("nulls", 1) || !(tokens_.At("ignore") || tokens_.At("respect"))) return;
  call.ignore_nulls = AcceptAny({"ignore", "respect"}) == "ignore";
  tokens_.Take();
}

void ExpressionParser::Arguments(Syntax& call) {
  const std::string name = call.text;
  if (name == "cast" || name == "try_cast") {
    CastArguments(call);
  } else if (name == "extract" || name == "timestampadd" || name == "timestampdiff") {
    Add(call, Unit(name == "extract" ? expr::TimeFieldNames() : expr::TimeUnitNames()));
    tokens_.Expect(name == "extract" ? "from" : ",");
    AddList(call);
  } else if (name == "position") {
    Add(call, Nested(&ExpressionParser::Concatenation));
    tokens_.Expect("in");
    Add(call, Expression());
    if (tokens_.Accept("from")) Add(call, Expression());
  } else if (name == "trim") {
    TrimArguments(call);
  } else if (name == "json_value" || name == "json_query" || name == "json_exists") {
    JsonPathArguments(call);
  } else if (name == "json_object" || name == "json_array" || name == "json_objectagg" ||
             name == "json_arrayagg") {
    JsonConstructorArguments(call);
  } else if (tokens_.At("*")) {
    Add(call, Leaf(Kind::kStar, tokens_.Take().place));
  } else if (!tokens_.At(")")) {
    call.distinct = tokens_.Accept("distinct");
    if (tokens_.language() == Language::kScript) tokens_.Accept("all");
    AddList(call);
    KeywordArguments(call);
  }
}

void ExpressionParser::CastArguments(Syntax& call) {
  Add(call, Expression());
  tokens_.Expect("as");
  TypeLength length;
  call.type = ParseType(tokens_, &length);
  if (tokens_.Accept("not")) tokens_.Expect("null");
  if (!length.most) return;
  const size_t place = call.place;
  call = Call("cast length", place, std::move(call),
              Leaf(Kind::kNumber, place, std::to_string(*length.most)),
              Leaf(Kind::kBoolean, place, length.padded ? "true" : "false"));
}

void ExpressionParser::KeywordArguments(Syntax& call) {
  if (call.text == "overlay" && tokens_.Accept("placing")) Add(call, Expression());
  if ((call.text == "substring" || call.text == "overlay") && tokens_.Accept("from")) {
    Add(call, Expression());
    if (tokens_.Accept("for")) Add(call, Expression());
  }
  if (call.text == "ceiling") call.text = "ceil";
  if ((call.text == "floor" || call.text == "ceil") && tokens_.Accept("to")) {
    call.text += " to";
    Add(call, Unit(expr::TimeUnitNames()));
    std::swap(call.arguments.front(), call.arguments.back());
  }
}

void ExpressionParser::TrimArguments(Syntax& call) {
  const std::string_view side = AcceptAny({"leading", "trailing", "both"});
  if (side == "leading") call.text = "ltrim";
  if (side == "trailing") call.text = "rtrim";
  if (!tokens_.At("from")) AddList(call);
  if (tokens_.Accept("from")) {
    Add(call, Expression());
    std::swap(call.arguments.front(), call.arguments.back());
  }
}

// The arguments of JSON_VALUE and similar functions become: the document, the path, the wrapper
// keyword, then a keyword and a DEFAULT value for ON EMPTY, and the same two for ON ERROR.
void ExpressionParser::JsonPathArguments(Syntax& call) {
  Add(call, Expression());
  tokens_.Expect(",");
  Add(call, Expression());
  const bool exists = call.text == "json_exists";
  call.type = exists ? Type::kBoolean : Type::kString;
  if (!exists && tokens_.Accept("returning")) call.type = ParseType(tokens_);

  std::string_view wrapper = call.text == "json_query" ? AcceptAny({"with", "without"}) : "";
  if (!wrapper.empty()) {
    if (AcceptAny({"conditional", "unconditional"}) == "conditional") wrapper = "conditional";
    tokens_.Accept("array");
    tokens_.Expect("wrapper");
  }
  Add(call, Leaf(Kind::kString, call.place, wrapper.empty() ? "without" : wrapper));

  const Syntax null = Leaf(Kind::kNull, call.place);
  std::array<std::pair<std::string_view, Syntax>, 2> behaviors;
  behaviors.fill({exists ? "false" : "null", null});
  while (!tokens_.At(")") && diagnostics().ok()) {
    std::string_view word;
    if (exists) {
      word = AcceptAny({"error", "true", "false", "unknown"});
    } else {
      word = AcceptAny({"error", "null", call.text == "json_value" ? "default" : "empty"});
    }
    if (word == "empty") word = AcceptAny({"array", "object"});
    if (word.empty()) tokens_.RefuseNext("')', or what to give ON EMPTY or ON ERROR");
    Syntax value = word == "default" ? Expression() : null;
    tokens_.Expect("on");
    const bool on_empty = !exists && tokens_.Accept("empty");
    if (!on_empty) tokens_.Expect("error");
    behaviors[on_empty ? 0 : 1] = {word, std::move(value)};
  }
  for (auto& [word, value] : behaviors) {
    Add(call, Leaf(Kind::kString, call.place, word));
    Add(call, std::move(value));
  }
}

// The arguments of JSON_OBJECT and JSON_ARRAY become: whether to keep NULLs, then each value as
// JSON text. In an object, each value follows its key.
void ExpressionParser::JsonConstructorArguments(Syntax& call) {
  const bool object = call.text.starts_with("json_object");
  Add(call, Leaf(Kind::kBoolean, call.place));
  const auto at_end = [&] { return tokens_.At(")") || tokens_.At("on", 1); };
  for (bool more = !at_end(); more; more = tokens_.Accept(",")) {
    if (object) {
      if (!tokens_.At("value", 1)) tokens_.Accept("key");
      Add(call, Expression());
      if (!tokens_.Accept(":")) tokens_.Expect("value");
    }
    Syntax value = Expression();
    const bool is_json =
        value.kind == Kind::kCall &&
        (value.text == "json" || value.text == "json_object" || value.text == "json_array");
    Add(call, is_json ? std::move(value) : Call("json_string", call.place, std::move(value)));
  }
  const std::string_view nulls = AcceptAny({"null", "absent"});
  if (!nulls.empty()) {
    tokens_.Expect("on");
    tokens_.Expect("null");
  }
  call.arguments[0].text = (nulls.empty() ? object : nulls == "null") ? "true" : "false";
}

Syntax ExpressionParser::Unit(const std::vector<std::string>& names) {
  if (tokens_.Peek().kind != Token::Kind::kWord) tokens_.RefuseNext("a unit such as MINUTE");
  const Token& token = tokens_.Take();
  std::string word = Lowercase(token.text);
  if (word.starts_with("sql_tsi_")) word.erase(0, word.rfind('_') + 1);
  if (word.ends_with('s')) word.pop_back();
  if (word == "dayofweek" || word == "dayofyear") word = word == "dayofweek" ? "dow" : "doy";
  if (std::ranges::count(expr::TimeFieldNames(), word) == 0) {
    diagnostics().Refuse(token.place, "unknown unit {}{}", Quoted(token.text),
                         Suggestion(word, names));
  } else if (std::ranges::count(names, word) == 0) {
    diagnostics().Refuse(token.place, "the unit {} is not supported here; choose from {}",
                         Quoted(token.text), Joined(names));
  }
  return Leaf(Kind::kString, token.place, word);
}

}  // namespace weir::planner
