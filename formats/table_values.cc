#include "formats/table_values.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "formats/json/connect_values.h"
#include "formats/numbers.h"
#include "formats/unavailable_value.h"
#include "formats/value_fit.h"

namespace weir::formats {
namespace {

constexpr size_t kDateBytes = 10;

// As Java's String.trim.
std::string_view TrimAsJava(std::string_view text) {
  while (!text.empty() && static_cast<uint8_t>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

// The month and the day may have one digit.
std::optional<int64_t> ParseWholeDate(std::string_view text) {
  if (const std::optional<int64_t> days = ParseDate(text)) return days;
  const bool is_whole = text.find('-') == 4 && std::ranges::count(text, '-') == 2 &&
                        text.find_first_not_of("0123456789-") == std::string_view::npos;
  return is_whole ? ParseDate(text, TimeSpelling::kLenient) : std::nullopt;
}

std::string_view AdviceOnSpelling(std::string_view text, const Type& type) {
  if (type.kind() == Type::kDate) return ", which is a day of the calendar, written as 2026-01-31";
  if (type.kind() == Type::kBytes) return ", which is written in Base64";
  if (type.is_numeric() && text.find(',') != std::string_view::npos) {
    return ", which is written with a decimal point and no commas";
  }
  if (!type.is_timestamp()) return "";
  if (IsJsonNumber(text)) {
    return "; declare a number as BIGINT, and compute a column with TO_TIMESTAMP_LTZ";
  }
  return ", which is a time on the calendar, written as 2026-01-31 10:00:00.5, perhaps with a T or "
         "an offset; declare any other spelling as STRING, and compute a column with TO_TIMESTAMP";
}

[[gnu::noinline]] absl::Status Misfit(std::string_view text, const Type& type) {
  return Invalid("'{}' is not of type {}{}", Excerpt(text), type.ToSql(),
                 AdviceOnSpelling(text, type));
}

}  // namespace

TableValues::TableValues(const proto::Format& format, absl::TimeZone zone, OnIgnored on_ignored)
    : zone_(zone),
      on_ignored_(std::move(on_ignored)),
      csv_(format.kind() == proto::Format::CSV),
      debezium_(format.kind() == proto::Format::DEBEZIUM_JSON),
      ignores_errors_(format.table().ignore_parse_errors()),
      requires_fields_(format.table().require_fields()) {}

absl::Status TableValues::AppendText(std::string_view text, Column& out) const {
  absl::Status status = FitText(text, out);
  return status.ok() ? status : Excuse(std::move(status), text, out);
}

absl::Status TableValues::AppendNumber(std::string_view number, Column& out) const {
  const Type& type = out.type();
  absl::Status status;
  if (type.is_numeric()) {
    status = FitNumber(number, TypeNames::kSql, out);
  } else if (debezium_ && IsDateOrTime(type)) {
    status = FitTimeCount(number, out);
  } else {
    status = type.kind() == Type::kBytes ? Misfit(number, type) : FitText(number, out);
  }
  return status.ok() ? status : Excuse(std::move(status), number, out);
}

absl::Status TableValues::AppendStructure(std::string_view text, Column& out) const {
  const std::optional<std::string> number =
      debezium_ && out.type().is_numeric() ? SpellVariableDecimal(text) : std::nullopt;
  return number ? AppendNumber(*number, out) : Excuse(Misfit(text, out.type()), text, out);
}

absl::Status TableValues::Excuse(absl::Status error, std::string_view text, Column& out) const {
  // A null in its place would pass for the column's new value.
  if (debezium_ && IsUnavailableText(text)) {
    return Invalid(
        "Debezium left out a large value that has not changed, and its placeholder is not of type "
        "{}; in PostgreSQL, set the table's REPLICA IDENTITY to FULL",
        out.type().ToSql());
  }
  // In CSV a null is an empty field.
  if (!csv_ || !TrimAsJava(text).empty()) {
    if (!ignores_errors_) return error;
    if (on_ignored_) on_ignored_(error);
  }
  out.AppendNull();
  return absl::OkStatus();
}

absl::Status TableValues::FitText(std::string_view text, Column& out) const {
  const std::string_view trimmed = TrimAsJava(text);
  switch (out.type().kind()) {
    case Type::kString:
      out.AppendString(text);
      return absl::OkStatus();
    case Type::kBoolean:
      return FitBoolean(trimmed, out);
    case Type::kBytes:
      if (TryAppendBase64(text, out)) return absl::OkStatus();
      break;
    case Type::kDate:
      if (const std::optional<int64_t> days = ParseWholeDate(trimmed)) {
        out.AppendInt(*days);
        return absl::OkStatus();
      }
      break;
    case Type::kTime:
      return FitTimeOfDay(trimmed, out);
    case Type::kTimestampLtz:
    case Type::kTimestamp:
      return FitDateTime(trimmed, out);
    default:
      if (!out.type().is_nested()) return FitNumeral(trimmed, out);
  }
  return Misfit(text, out.type());
}

absl::Status TableValues::FitNumeral(std::string_view text, Column& out) const {
  const Type& type = out.type();
  if (debezium_ && !type.is_integer() && MayBeBase64Decimal(text, type)) {
    return Invalid(
        "'{}' may be a decimal in Base64, and the message has no schema to tell its scale; {}, or "
        "set Debezium's decimal.handling.mode to string. If it is a number already, declare the "
        "column as STRING and CAST it",
        Excerpt(text), kSendSchemas);
  }
  if (type.is_floating()) {
    const std::optional<double> value =
        type.kind() == Type::kFloat ? std::optional<double>(ParseFloat(text)) : ParseDouble(text);
    if (value && (!std::isinf(*value) || text.ends_with("Infinity"))) {
      out.AppendDouble(*value);
      return absl::OkStatus();
    }
  } else if (type.kind() == Type::kDecimal) {
    const std::optional<Int128> value = ParseDecimal(text, type.scale());
    if (value && FitsDecimal(*value, type.precision())) {
      out.AppendDecimal(*value);
      return absl::OkStatus();
    }
  } else if (const std::optional<int64_t> value = ParseWhole(text);
             value && FitsInteger(*value, type.kind())) {
    out.AppendInt(*value);
    return absl::OkStatus();
  }
  // This takes 3.0 as an integer, and says what is wrong with any other number.
  return IsJsonNumber(text) ? FitNumber(text, TypeNames::kSql, out) : Misfit(text, type);
}

absl::Status TableValues::FitDateTime(std::string_view text, Column& out) const {
  const Type& type = out.type();
  if (text.size() <= kDateBytes || text[4] != '-') return Misfit(text, type);
  const bool is_instant = type.kind() == Type::kTimestampLtz;
  if (type.precision() % 3 == 0 && type.precision() > 0 && is_instant == text.ends_with('Z'))
      [[likely]] {
    const auto spelling = text[kDateBytes] == 'T' ? TimeSpelling::kIso : TimeSpelling::kSql;
    const std::string_view clock = text.substr(0, text.size() - (is_instant ? 1 : 0));
    if (const std::optional<int64_t> ticks = ParseDateTime(clock, type, spelling)) {
      out.AppendInt(*ticks);
      return absl::OkStatus();
    }
  }
  const absl::StatusOr<TimestampParts> time = ReadTimestamp(text);
  if (!time.ok()) return Misfit(text, type);
  // Flink does not cut a value to its column's precision, so all that a tick can hold is kept.
  return FitTimestamp(*time, zone_, /*digits=*/9, out);
}

absl::Status TableValues::FitTimeCount(std::string_view number, Column& out) const {
  const std::optional<int64_t> count = ParseWhole(number);
  if (!count) return Misfit(number, out.type());
  WEIR_ASSIGN_OR_RETURN(const TimeCount unit, InferTimeCount(*count, out.type()));
  return FitText(SpellTimeCount(*count, unit, out.type()), out);
}

}  // namespace weir::formats
