#include "planner/plan/calls.h"

#include <algorithm>
#include <utility>

#include "common/graph/plugins.h"
#include "expr/determinism.h"
#include "expr/type_rules.h"
#include "planner/plan/context.h"

namespace weir::planner {
namespace {

using proto::Expression;

// A literal, or an array, map or row of constants. Never a plug-in's call: the planner runs none.
bool IsConstant(const Expression& expression) {
  return expression.has_literal() ||
         (expression.has_call() && TypeOf(expression).is_nested() &&
          !PluginFunctionOf(expression.call().function()) &&
          std::ranges::all_of(expression.call().arguments(), IsConstant) &&
          expr::IsDeterministic(expression));
}

bool IsOrdering(std::string_view name) {
  return name == "<" || name == "<=" || name == ">" || name == ">=";
}

bool IsComparison(std::string_view name) {
  return IsOrdering(name) || name == "=" || name == "<>" || name == "in" ||
         name == "is distinct from";
}

bool NeedsZone(const expr::Overload& overload) {
  if (overload.function->time_zone_use != expr::Function::TimeZoneUse::kForInstants) {
    return overload.function->time_zone_use == expr::Function::TimeZoneUse::kAlways;
  }
  // A string may end in a UTC offset, which a cast converts to the session time zone.
  if (expr::Involves(overload.parameters[0], Type::kString) &&
      (expr::Involves(overload.result, Type::kTimestamp) ||
       expr::Involves(overload.result, Type::kDate)) &&
      overload.function->result == expr::kOwnType) {
    return true;
  }
  const auto has_instant = [](const Type& type) {
    return expr::Involves(type, Type::kTimestampLtz);
  };
  return has_instant(overload.result) || std::ranges::any_of(overload.parameters, has_instant);
}

// Months, quarters and years depend on the calendar, and so on the time zone. Other units do not.
bool CountsElapsedTime(std::string_view function, const std::vector<Expression>& arguments) {
  return (function == "timestampadd" || function == "timestampdiff") &&
         expr::FindTimeUnit(arguments[0].literal().text()).value_or(expr::TimeUnit()).months == 0;
}

std::vector<expr::Argument> ArgumentsOf(const auto& expressions) {
  std::vector<expr::Argument> arguments;
  arguments.reserve(expressions.size());
  for (const Expression& expression : expressions)
    arguments.push_back(expr::ArgumentOf(expression));
  return arguments;
}

}  // namespace

Diagnostics& Session::diagnostics() const { return context->diagnostics(); }

std::string Session::Spell(const Type& type) const {
  return language == Language::kScript ? type.ToSql() : type.ToString();
}

Expression CallBinder::Call(std::string_view name, std::vector<Expression> arguments,
                            const std::optional<Type>& result) const {
  if (!diagnostics_.ok()) return NullLiteral(Type::kNull);
  if (name == "sign" && arguments.size() == 1) {
    // The result has the argument's type, and a DECIMAL(2, 2) has no room for 1.
    if (const Type type = TypeOf(arguments[0]); type.kind() == Type::kDecimal &&
                                                type.precision() == type.scale() &&
                                                type.precision() < Type::kMaxDecimalDigits) {
      arguments[0] = Cast(arguments[0], Type::Decimal(type.precision() + 1, type.scale()));
    }
  }
  if (script()) {
    if (std::optional<Expression> call = CallAsInFlink(name, arguments)) return *std::move(call);
  }
  const std::vector<expr::Argument> given = ArgumentsOf(arguments);
  std::optional<expr::Overload> overload = expr::Resolve(name, given, result);
  if (!overload && result && expr::Resolve(name, given, Type::kString)) {
    return Refuse(fmt::format("{} cannot return {}", name, session_.Spell(*result)));
  }
  if (!overload && !result) overload = ResolveReadingStrings(name, given);
  if (!overload) return Refuse(Mismatch(name, given));
  Expression call = Make(*overload, std::move(arguments));
  // In Flink the remainder of integers has the divisor's type.
  if (script() && (name == "%" || name == "mod") && expr::IsExact(given[0].type) &&
      given[0].type.scale() == 0 && given[1].type.is_integer()) {
    return Cast(std::move(call), given[1].type);
  }
  return call;
}

// Calls that behave differently in a script, to match Flink. Empty for all others.
std::optional<Expression> CallBinder::CallAsInFlink(
    std::string_view name, const std::vector<Expression>& arguments) const {
  if (arguments.size() != 2) return std::nullopt;
  const Expression& first = arguments[0];
  const Expression& second = arguments[1];
  if (name == "nullif" && TypeOf(first) != TypeOf(second)) {
    session_.context->Spend(place_, first.ByteSizeLong());
    return Call("case", {Call("=", arguments), NullLiteral(Type::kNull), first});
  }
  if (name == "like" && second.literal().text().find("\\_") != std::string::npos) {
    return Call(name, {first, second, TextLiteral("\\")});
  }
  return std::nullopt;
}

// Tries again with strings cast implicitly. A string literal next to a date or time is read as one:
// ts > '2026-01-01'. As in Flink, a script can also compare any string with a date or time, and
// with a number if the comparison is <, <=, >, >= or IN.
std::optional<expr::Overload> CallBinder::ResolveReadingStrings(
    std::string_view name, std::vector<expr::Argument> arguments) const {
  constexpr int kDigitsOfText = 18;  // After the point.
  const bool compares = script() && IsComparison(name);
  const auto other = std::ranges::find_if(arguments, [&](const expr::Argument& argument) {
    return expr::IsTemporal(argument.type) ||
           (compares && (IsOrdering(name) || name == "in") && argument.type.is_numeric());
  });
  if (other == arguments.end()) return std::nullopt;
  const Type type = other->type;
  for (expr::Argument& argument : arguments) {
    if (!argument.text && !(compares && argument.type == Type::kString)) continue;
    // Casting '1.5' to the type of an INT operand would drop its fraction.
    const bool is_whole = argument.text && argument.text->find_first_of(".eE") == std::string::npos;
    const bool widens = expr::IsExact(type) && !is_whole && type.scale() < kDigitsOfText;
    argument = {widens ? Type::Decimal(Type::kMaxDecimalDigits, kDigitsOfText) : type};
  }
  return expr::Resolve(name, arguments);
}

Expression CallBinder::Cast(Expression value, const Type& type, std::string_view name) const {
  Type from = TypeOf(value);
  if (from == type) return value;
  if (from == Type::kNull || !diagnostics_.ok()) return NullLiteral(type);
  if (!expr::IsCastable(from, type)) {
    std::string_view advice;
    if (from.is_timestamp()) advice = "; extract(EPOCH FROM x) gives its seconds";
    if (type.is_timestamp()) advice = "; to_timestamp_ltz(x, 3) reads milliseconds";
    return Refuse(
        fmt::format("cannot cast {} to {}{}", session_.Spell(from), session_.Spell(type), advice));
  }
  // Stored state signatures have this cast as two casts. The evaluator fuses them again.
  if (script() && from == Type::kString && type.kind() == Type::kTimestampLtz &&
      !value.has_literal()) {
    const Type local = Type::WithPrecision(Type::kTimestamp, type.precision());
    return Cast(Cast(std::move(value), local, name), type, name);
  }
  if (value.call().function() == "row" && type.kind() == Type::kRow && name == "cast") {
    std::vector<Expression> fields;
    fields.reserve(type.fields().size());
    for (int i = 0; i < value.call().arguments_size(); ++i) {
      fields.push_back(Cast(value.call().arguments(i), type.fields()[i].type));
    }
    return Call("row", std::move(fields), type);
  }
  std::vector<Expression> arguments;
  arguments.push_back(std::move(value));
  return Call(name, std::move(arguments), type);
}

Expression CallBinder::Make(const expr::Overload& overload,
                            std::vector<Expression> arguments) const {
  const expr::Function& function = *overload.function;
  Expression call;
  *call.mutable_type() = ToProto(overload.result);
  call.mutable_call()->set_function(function.name);
  if (session_.timezone != "UTC" && NeedsZone(overload) &&
      !CountsElapsedTime(function.name, arguments)) {
    call.mutable_call()->set_timezone(session_.timezone);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    *call.mutable_call()->add_arguments() = Cast(std::move(arguments[i]), overload.parameters[i]);
  }
  if (DepthOf(call) > kMaxExpressionDepth) {
    return Refuse(
        fmt::format("expressions nest at most {} deep, conversions included", kMaxExpressionDepth));
  }
  if (expr::NestingOf(overload.result) > kMaxTypeDepth) {
    return Refuse(fmt::format("arrays, maps and rows nest at most {} deep", kMaxTypeDepth));
  }
  if (function.check != nullptr) {
    const absl::Status status = function.check(ArgumentsOf(call.call().arguments()));
    if (!status.ok()) return Refuse(MessageOf(status));
  }
  if (!function.deterministic || !std::ranges::all_of(call.call().arguments(), IsConstant)) {
    return call;
  }
  absl::StatusOr<Expression> folded = FoldCall(call);
  if (folded.ok()) return *std::move(folded);
  // Only a malformed literal is an error now. Other failures may be in a branch that no row takes.
  const bool misspelled = function.name == "cast" && overload.parameters[0] == Type::kString;
  return misspelled ? Refuse(MessageOf(folded.status())) : call;
}

std::string CallBinder::Mismatch(std::string_view name,
                                 const std::vector<expr::Argument>& arguments) const {
  std::vector<std::string> given;
  given.reserve(arguments.size());
  for (const expr::Argument& argument : arguments) given.push_back(session_.Spell(argument.type));
  const auto count = [&](auto test) {
    return std::ranges::count_if(arguments, test, &expr::Argument::type);
  };
  const std::string start = fmt::format("'{}' cannot take ({})", name, Joined(given));
  if (name == "case") return start + ": conditions are boolean, and results of one type";
  if (name == "map") return start + ": keys of one type and values of one type come in turn";
  if (name == "-" && count(expr::IsTemporal) == 2) {
    return start + "; use timestampdiff(SECOND, earlier, later)";
  }
  if (name == "+" || name == "-" || name == "*" || name == "/") {
    return start + "; it takes numbers, or an interval with a time or a whole number";
  }
  if (IsComparison(name)) {
    const bool maps = count([](const Type& type) { return expr::Involves(type, Type::kMap); }) > 0;
    return start +
           (maps ? "; comparing maps is not supported" : "; CAST one side to the other's type");
  }
  return start + "; it takes " + Signatures(name);
}

// "(int, int), (double, double)".
std::string CallBinder::Signatures(std::string_view name) const {
  std::vector<std::string> signatures;
  for (const expr::Function* function : expr::OverloadsOf(name)) {
    std::vector<std::string> parameters;
    for (const Type::Kind kind : function->parameters) {
      if (kind == expr::kAnyType || kind == expr::kOwnType) {
        parameters.emplace_back(kind == expr::kAnyType ? "T" : "any");
      } else {
        const std::string type = session_.Spell(kind);
        parameters.push_back(type.substr(0, type.find('(')));
      }
    }
    if (function->variadic) parameters.emplace_back("...");
    signatures.push_back("(" + Joined(parameters) + ")");
  }
  return Joined(signatures);
}

Expression CallBinder::Refuse(std::string_view message) const {
  diagnostics_.Refuse(place_, "{}", message);
  return NullLiteral(Type::kNull);
}

}  // namespace weir::planner
