#include "planner/plan/literals.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/data/value_text.h"
#include "common/options/diagnostics.h"
#include "expr/evaluator.h"

namespace weir::planner {
namespace {

using proto::Expression;

constexpr size_t kLongestText = 256;

// Folding a call such as repeat(s, 1000000000) would turn a few bytes into a gigabyte.
bool AsksForLongText(const Expression::Call& call) {
  const std::string& name = call.function();
  if (name == "replace" || name == "regexp_replace" || name == "array_join" ||
      name == "concat_ws" || name == "repeat") {
    // The result's length can be the product of the arguments' lengths.
    constexpr size_t kLongestCallBytes = 4096;
    if (call.ByteSizeLong() > kLongestCallBytes) return true;
  }
  return (name == "repeat" || name == "lpad" || name == "rpad" || name == "cast length") &&
         std::cmp_greater(call.arguments(1).literal().integer(), kLongestText);
}

// The column's first value. The type must not be nested.
Expression LiteralOf(const Column& column) {
  const Type& type = column.type();
  Expression literal = NullLiteral(type);
  if (column.IsNull(0)) return literal;
  if (type == Type::kString) return TextLiteral(column.String(0));
  if (type.is_floating()) {
    literal.mutable_literal()->set_real(column.Double(0));
  } else if (type.layout() == Layout::kBytes) {
    literal.mutable_literal()->set_data(std::string(column.String(0)));
  } else {
    literal.mutable_literal()->set_integer(column.Int(0));
  }
  return literal;
}

absl::StatusOr<Expression> DecimalLiteral(std::string_view text) {
  const size_t point = text.find('.');
  const int scale = point == std::string_view::npos ? 0 : static_cast<int>(text.size() - point - 1);
  const auto digits = std::ranges::count_if(text, [](char c) { return c != '-' && c != '.'; });
  const int precision = static_cast<int>(std::min<int64_t>(digits, Type::kMaxDecimalDigits));
  const std::optional<Int128> value = ParseDecimal(text, scale);
  if (scale > precision || !FitsDecimal(*value, precision)) {
    return Invalid("this number has over {} digits; with an exponent, such as e0, it is a double",
                   Type::kMaxDecimalDigits);
  }
  Column column(Type::Decimal(precision, scale));
  column.AppendDecimal(*value);
  return LiteralOf(column);
}

}  // namespace

Expression NullLiteral(const Type& type) {
  Expression null;
  *null.mutable_type() = ToProto(type);
  null.mutable_literal();
  return null;
}

Expression TextLiteral(std::string_view text) {
  Expression literal = NullLiteral(Type::kString);
  literal.mutable_literal()->set_text(std::string(text));
  return literal;
}

Expression WordLiteral(const Type& type, int64_t value) {
  Expression literal = NullLiteral(type);
  literal.mutable_literal()->set_integer(value);
  return literal;
}

absl::StatusOr<Expression> NumberLiteral(std::string_view text, bool exact) {
  int64_t integer = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
      end == text.end() && !text.empty()) {
    if (error != std::errc()) return DecimalLiteral(text);
    return WordLiteral(std::in_range<int32_t>(integer) ? Type::kInt : Type::kBigint, integer);
  }
  double real = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
  if (end != text.end() || error != std::errc()) return Invalid("{} is not a number", Quoted(text));
  if (exact && text.find_first_not_of("-.0123456789") == std::string_view::npos) {
    return DecimalLiteral(text);
  }
  Expression literal = NullLiteral(Type::kDouble);
  literal.mutable_literal()->set_real(real);
  return literal;
}

absl::StatusOr<Expression> FoldCall(const Expression& call) {
  if (FromProto(call.type()).is_nested() || AsksForLongText(call.call())) return call;
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<expr::Evaluator> evaluator,
                        expr::Evaluator::Compile(call));
  WEIR_ASSIGN_OR_RETURN(const ColumnPtr value, evaluator->Evaluate({.rows = 1}));
  const bool text = value->type().layout() == Layout::kBytes;
  return text && value->String(0).size() > kLongestText ? call : LiteralOf(*value);
}

}  // namespace weir::planner
