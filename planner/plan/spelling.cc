#include "planner/plan/spelling.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "common/data/value_text.h"
#include "common/graph/moments.h"
#include "common/graph/plugins.h"
#include "common/time/timestamp.h"
#include "expr/type_rules.h"
#include "planner/parser/tokens.h"
#include "planner/plan/expressions.h"

namespace weir::planner {
namespace {

using proto::Expression;

// The JobManager also prints plans that came from a client, and those may be malformed.
constexpr const char* kMalformed = "?";

std::string InQuotes(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string SpellName(const std::string& name) {
  const bool plain = !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  });
  return plain ? name : InQuotes(name, '`');
}

std::string SpellLiteral(const Expression::Literal& literal, const Type& type) {
  if (literal.has_text()) return InQuotes(literal.text(), '\'');
  if (literal.has_real()) return fmt::format("{}", literal.real());
  if (!literal.has_integer() && !literal.has_data()) return "null";
  if (type == Type::kBytes) return "x'" + absl::BytesToHexString(literal.data()) + "'";
  if (type == Type::kBoolean) return literal.integer() != 0 ? "true" : "false";
  if (type == Type::kTimestampLtz) return "timestamp '" + FormatTimestamp(literal.integer()) + "'";

  if (type.layout() != (literal.has_data() ? Layout::kBytes : Layout::kWord)) return kMalformed;
  Column value(type);
  literal.has_data() ? value.AppendString(literal.data()) : value.AppendInt(literal.integer());
  ByteBuffer text;
  AppendAsString(value, 0, absl::UTCTimeZone(), text);
  if (type.is_numeric()) return std::string(text.view());
  const std::string kind = Type(type.kind()).ToString();
  if (!expr::IsInterval(type)) return fmt::format("{} '{}'", kind, text.view());
  return fmt::format("interval '{}'{}", text.view(), kind.substr(kind.find(' ')));
}

bool IsOperator(const Expression& expression) {
  const std::string& name = expression.call().function();
  return expression.has_call() && (!absl::ascii_isalpha(name[0]) || name.starts_with("is ") ||
                                   name == "and" || name == "or");
}

// Whether a call needs the session time zone only to convert strings that end in a UTC offset.
// Stored state signatures leave out the zone of such a call.
bool IsZonedForOffsets(const Expression& call) {
  const auto& arguments = call.call().arguments();
  constexpr std::array<std::string_view, 5> kReaders = {"cast", "try_cast", "to_timestamp",
                                                        "to_date", "date_format"};
  if (arguments.empty() || std::ranges::count(kReaders, call.call().function()) == 0) return false;
  const Type from = TypeOf(arguments[0]);
  return expr::Involves(from, Type::kString) && !expr::Involves(from, Type::kTimestampLtz) &&
         !expr::Involves(TypeOf(call), Type::kTimestampLtz);
}

std::string SpellCall(const Expression& call, const ColumnNames& columns) {
  const std::string& name = call.call().function();
  std::vector<std::string> arguments;
  for (const Expression& argument : call.call().arguments()) {
    const std::string text = SpellExpression(argument, columns);
    const bool loose = IsOperator(argument) && argument.call().function() != ".";
    arguments.push_back(IsOperator(call) && loose ? "(" + text + ")" : text);
  }
  // The library is left out, so that state can be restored with a new build of the plug-in.
  if (const auto own = PluginFunctionOf(name))
    return fmt::format("{}({})", *own, Joined(arguments));
  const std::string& zone = call.call().timezone();
  const std::string in_zone =
      zone.empty() || IsZonedForOffsets(call) ? "" : " at time zone " + InQuotes(zone, '\'');
  // The result type of these does not follow from their arguments.
  if (name == "cast" || name == "try_cast" || name == "json_value" || name == "json_query") {
    return fmt::format("{}({} as {}{})", name, Joined(arguments), TypeOf(call).ToString(), in_zone);
  }
  if (name == "array" || name == "map") return fmt::format("{}[{}]", name, Joined(arguments));
  if (!IsOperator(call)) return fmt::format("{}({}{})", name, Joined(arguments), in_zone);
  if ((name == "." || name == "[]") && arguments.size() != 2) return kMalformed;
  if (name == ".") {
    const auto& fields = call.call().arguments(0).type().names();
    const int64_t field = call.call().arguments(1).literal().integer();
    if (field < 0 || field >= fields.size()) return kMalformed;
    return arguments.front() + "." + SpellName(fields[static_cast<int>(field)]);
  }
  if (name == "[]") return fmt::format("{}[{}]", arguments.front(), arguments.back());
  if (arguments.size() > 1) return Joined(arguments, " " + name + " ");
  return name == "-" ? name + Joined(arguments) : Joined(arguments) + " " + name;
}

}  // namespace

ColumnNames NamesOf(const Schema& schema, const std::string& prefix) {
  ColumnNames names;
  for (const Field& field : schema) names.push_back(prefix + SpellName(field.name));
  return names;
}

std::string SpellExpression(const Expression& expression, const ColumnNames& columns) {
  if (expression.has_column()) {
    const int column = expression.column();
    return column >= 0 && column < std::ssize(columns) ? columns[column] : kMalformed;
  }
  if (expression.has_call()) return SpellCall(expression, columns);
  return SpellLiteral(expression.literal(), TypeOf(expression));
}

std::string NameOf(const proto::Aggregate& aggregate) {
  if (aggregate.has_plugin()) return aggregate.plugin().function().name();
  if (aggregate.function() == proto::Aggregate::SINGLE_VALUE) return "single value";
  return Lowercase(proto::Aggregate::Function_Name(aggregate.function()));
}

std::string SpellAggregate(const proto::Aggregate& aggregate, const ColumnNames& columns) {
  std::vector<std::string> arguments;
  const bool packed = aggregate.has_plugin() && aggregate.arguments(0).call().function() == "row";
  for (const Expression& argument :
       packed ? aggregate.arguments(0).call().arguments() : aggregate.arguments()) {
    arguments.push_back(SpellExpression(argument, columns));
  }
  if (GivesMoments(aggregate)) arguments.pop_back();
  if (aggregate.function() == proto::Aggregate::COUNT && arguments.empty()) arguments = {"*"};
  std::string text = fmt::format("{}({}{})", NameOf(aggregate),
                                 aggregate.distinct() ? "distinct " : "", Joined(arguments));
  if (aggregate.has_filter()) {
    text += " filter (where " + SpellExpression(aggregate.filter(), columns) + ")";
  }
  return text;
}

std::string SpellSchema(const Schema& schema) {
  std::vector<std::string> fields = NamesOf(schema);
  for (size_t i = 0; i < schema.size(); ++i) fields[i] += " " + schema[i].type.ToString();
  return Joined(fields);
}

}  // namespace weir::planner
