#include "formats/value_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/time/calendar.h"
#include "common/time/clock.h"
#include "common/time/epoch.h"
#include "formats/letter_case.h"
#include "formats/numbers.h"
#include "formats/value_fit.h"

namespace weir::formats {
namespace {

constexpr int64_t kStartOf1971 = 31'536'000'000;

// Numbers between these cannot be digits such as 202601311000 or 20260131100000.
constexpr int64_t kLeastSureEpoch = 210'000'000'000;
constexpr int64_t kMostSureEpoch = 19'000'000'000'000;

std::optional<double> ParsePlainDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  while (!text.empty()) {
    if (absl::ascii_isspace(text.front())) {
      text.remove_prefix(1);
    } else if (absl::ascii_isspace(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return text;
}

bool IsNullWord(std::string_view text) {
  return text.size() <= 4 && IsAnyWord(text, {"null", "\\n"});
}

// yyyyMMdd, yyyyMMddHHmm or yyyyMMddHHmmss, in the years 1900 to 2099.
bool MayBeCompactTimestamp(std::string_view digits) {
  return (digits.size() == 8 || digits.size() == 12 || digits.size() == 14) &&
         (digits.starts_with("19") || digits.starts_with("20")) && ParseWhole(digits);
}

std::optional<TimestampParts> ReadCompactTimestamp(std::string_view digits) {
  if (!MayBeCompactTimestamp(digits)) return std::nullopt;
  const absl::StatusOr<TimestampParts> time =
      ReadTimestamp(fmt::format("{}T{:0<6}", digits.substr(0, 8), digits.substr(8)));
  return time.ok() ? std::optional(*time) : std::nullopt;
}

bool IsCounted(const Type& type) {
  return type.is_numeric() || type.kind() == Type::kInterval || type.kind() == Type::kMonths;
}

bool HasDate(Type::Kind kind) {
  return kind == Type::kTimestampLtz || kind == Type::kTimestamp || kind == Type::kDate;
}

std::optional<int> EpochShiftOf(proto::ColumnOrigin::EpochUnit unit) {
  if (unit == proto::ColumnOrigin::UNDECLARED ||
      unit == proto::ColumnOrigin::PRESUMED_MILLISECONDS) {
    return std::nullopt;
  }
  return 3 * (proto::ColumnOrigin::MILLISECONDS - unit);
}

int64_t LeastPlainEpoch(std::optional<int> epoch_shift) {
  if (!epoch_shift) return kLeastSureEpoch;
  return *epoch_shift == 0 ? kEarliestTimestamp : kMaxTime;
}

}  // namespace

void Evidence::Settle(Conventions& conventions) const {
  // One mistyped number must not change the others: the majority decides, and a few witnesses
  // cannot turn a great many values into thousands.
  constexpr int kValuesPerWitness = 4;
  if (conventions.decimal == 0 && decimal_comma > decimal_point) {
    conventions.point_may_group = true;
    if (open_point <= kValuesPerWitness * decimal_comma) conventions.decimal = ',';
  } else if (conventions.decimal == 0 && decimal_point > 0) {
    conventions.point_may_group = false;
    if (open_comma <= kValuesPerWitness * decimal_point) conventions.decimal = '.';
  }
  if (conventions.date_order == DateOrder::kUnknown && (day_first > 0) != (month_first > 0)) {
    conventions.date_order = day_first > 0 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
}

ValueParser::ValueParser(proto::ColumnOrigin::EpochUnit unit, absl::TimeZone zone)
    : epoch_shift_(EpochShiftOf(unit)),
      refuses_seconds_(unit == proto::ColumnOrigin::PRESUMED_MILLISECONDS),
      least_plain_epoch_(LeastPlainEpoch(epoch_shift_)),
      most_plain_epoch_(epoch_shift_ ? kLatestTimestamp : kMostSureEpoch),
      zone_(zone) {}

ValueParser::ValueParser(const TableValues& table) : table_(table), least_plain_epoch_(kMaxTime) {}

void ValueParser::Use(const Conventions& conventions, Evidence* evidence) {
  conventions_ = conventions;
  evidence_ = evidence;
}

absl::Status ValueParser::AppendNumber(std::string_view plain, Column& out) {
  if (table_) return table_->AppendNumber(plain, out);
  if (IsCounted(out.type())) return FitNumber(plain, TypeNames::kJobFile, out);
  return out.type().is_timestamp() ? AppendEpoch(plain, out) : AppendText(plain, out);
}

absl::Status ValueParser::AppendText(std::string_view text, Column& out) {
  const Type::Kind kind = out.type().kind();
  if (kind == Type::kString) {
    out.AppendString(text);
    return absl::OkStatus();
  }
  if (int64_t integer = 0; ParseShortInteger(text, integer) && TryAppendInteger(integer, out)) {
    return absl::OkStatus();
  }
  if (table_) return table_->AppendText(text, out);
  if (kind == Type::kBytes && TryAppendBase64(text, out)) return absl::OkStatus();
  text = Trim(text);
  if (evidence_ != nullptr) Weigh(text, kind);
  if (evidence_ != nullptr || text.empty() || IsNullWord(text)) {
    out.AppendNull();
    return absl::OkStatus();
  }
  if (kind == Type::kBoolean) return FitBoolean(text, out);
  if (HasDate(kind)) return AppendSpelledTime(text, out);
  if (kind == Type::kTime) return FitTimeOfDay(text, out);
  if (IsCounted(out.type())) return AppendSpelledNumber(text, out);
  return Invalid("'{}' is not of type {}", Excerpt(text), out.type().ToString());
}

absl::Status ValueParser::AppendEpoch(std::string_view plain, Column& out) {
  const int digits = out.type().precision();
  if (const auto compact = epoch_shift_ ? std::nullopt : ReadCompactTimestamp(plain)) {
    // As milliseconds, fourteen such digits would be over five centuries away.
    if (plain.size() == 14) return FitTimestamp(*compact, zone_, digits, out);
    return Invalid(
        "{} is ambiguous: it is a date without separators, or a number since 1970; give the column "
        "a `unit` if it is a number, or else read it as a string",
        plain);
  }
  if (!epoch_shift_ && plain.size() == 14 && MayBeCompactTimestamp(plain)) {
    return Invalid("{} is not a time that exists; give the column a `unit` if it is a number",
                   plain);
  }
  const std::optional<ScaledNumber> time = ScaleNumber(plain, epoch_shift_.value_or(0));
  if (!time || time->floor < kEarliestTimestamp || time->floor > kLatestTimestamp) {
    constexpr std::array kUnits = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
    return Invalid(
        "{} {} since 1970 is outside the years 0000 to 9999; set the column's `unit` to the right "
        "one of s, ms, us and ns",
        Excerpt(plain), kUnits[1 - epoch_shift_.value_or(0) / 3]);
  }
  // A recent time in a smaller unit is beyond the year 9999, and has been refused above.
  if (refuses_seconds_ && IsRecentInSeconds(time->floor)) {
    return Invalid(
        "{} is {} as seconds, but in 1970 as milliseconds; give the column `unit: s`, or `unit: "
        "ms` "
        "if 1970 is meant",
        Excerpt(plain), FormatTimestamp(time->floor * 1000));
  }
  if (!epoch_shift_ && !epoch_in_1970_ && time->floor > 0 && time->floor < kStartOf1971) {
    epoch_in_1970_ = time->floor;
  }
  TimestampParts instant{.wall_ms = time->floor, .offset_minutes = 0};
  if (digits > 3) {
    const std::optional<ScaledNumber> ns = ScaleNumber(plain, epoch_shift_.value_or(0) + 6);
    const std::optional<ScaledNumber> us = ScaleNumber(plain, epoch_shift_.value_or(0) + 3);
    instant.ns_in_ms = ns ? FloorMod(ns->floor, 1'000'000) : FloorMod(us->floor, 1000) * 1000;
  }
  return FitTimestamp(instant, zone_, digits, out);
}

absl::Status ValueParser::AppendSpelledNumber(std::string_view text, Column& out) {
  const char decimal = conventions_.decimal;
  if (out.type().is_floating()) {
    const bool point_is_decimal = decimal == '.' || (decimal == 0 && !conventions_.point_may_group);
    const std::optional<double> value = ParsePlainDouble(text);
    if (value && (point_is_decimal || text.find('.') == std::string_view::npos)) {
      if (out.type().kind() == Type::kFloat && std::isfinite(*value))
        return AppendNumber(text, out);
      out.AppendDouble(*value);
      return absl::OkStatus();
    }
  }
  const std::optional<std::string> by_point = PlainNumber(text, '.');
  const std::optional<std::string> by_comma = PlainNumber(text, ',');
  if (!by_point && !by_comma) return Invalid("'{}' is not a number", Excerpt(text));
  if (decimal == 0 && by_point && by_comma && *by_point != *by_comma) {
    return Invalid(
        "'{}' is ambiguous: it is {} with a decimal point and {} with a decimal comma; set "
        "`decimal` to \".\" or \",\"",
        Excerpt(text), Excerpt(*by_point), Excerpt(*by_comma));
  }
  const std::optional<std::string>& plain =
      decimal == ',' || (decimal == 0 && !by_point) ? by_comma : by_point;
  if (!plain) {
    return Invalid("'{}' is not a number when `decimal` is \"{}\"", Excerpt(text), decimal);
  }
  return AppendNumber(*plain, out);
}

absl::Status ValueParser::AppendSpelledTime(std::string_view text, Column& out) {
  // Told apart first, since a failure to parse costs a message.
  const bool is_date = out.type().kind() == Type::kDate;
  if (!is_date && IsJsonNumber(text)) return AppendEpoch(text, out);
  const absl::StatusOr<TimestampParts> time = ReadTimestamp(text, conventions_.date_order);
  if (time.ok()) return FitTimestamp(*time, zone_, out.type().precision(), out);
  const bool number = !is_date && (PlainNumber(text, '.') || PlainNumber(text, ','));
  return number ? AppendSpelledNumber(text, out) : time.status();
}

void ValueParser::Weigh(std::string_view text, Type::Kind kind) {
  if (HasDate(kind)) {
    const bool day_first = ParseTimestamp(text, {zone_, DateOrder::kDayFirst}).ok();
    const bool month_first = ParseTimestamp(text, {zone_, DateOrder::kMonthFirst}).ok();
    // A date with a short year is no witness: 26/04/03 may start with its year.
    if (day_first != month_first && ParseTimestamp(text).ok()) {
      ++(day_first ? evidence_->day_first : evidence_->month_first);
    }
  } else {
    const bool point = PlainNumber(text, '.').has_value();
    const bool comma = PlainNumber(text, ',').has_value();
    if (point != comma) ++(point ? evidence_->decimal_point : evidence_->decimal_comma);
    if (point && comma && text.find('.') != std::string_view::npos) ++evidence_->open_point;
    if (point && comma && text.find(',') != std::string_view::npos) ++evidence_->open_comma;
  }
}

}  // namespace weir::formats
