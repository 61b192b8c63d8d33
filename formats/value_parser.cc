#include "formats/value_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/base/utf8.h"
#include "common/data/value_text.h"
#include "common/time/clock.h"
#include "common/time/epoch.h"
#include "formats/format.h"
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

// The month and the day may have one digit.
std::optional<int64_t> ParseWholeDate(std::string_view text) {
  if (const std::optional<int64_t> days = ParseDate(text)) return days;
  const bool is_whole = text.find('-') == 4 && std::ranges::count(text, '-') == 2 &&
                        text.find_first_not_of("0123456789-") == std::string_view::npos;
  return is_whole ? ParseDate(text, TimeSpelling::kLenient) : std::nullopt;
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

bool HoldsNumbers(const Type& type) {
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

std::string_view AdviceOnFlinkSpelling(std::string_view text, const Type& type, Language language) {
  if (type.kind() == Type::kDate) return ", which is a day of the calendar, written as 2026-01-31";
  if (type.kind() == Type::kBytes) return ", which is written in Base64";
  if (type.is_numeric() && text.find(',') != std::string_view::npos) {
    return ", which is written with a decimal point and no commas";
  }
  if (!type.is_timestamp()) return "";
  constexpr Spelling kForNumber = {
      "; declare a number as BIGINT, and compute a column with TO_TIMESTAMP_LTZ",
      "; declare a number as bigint, and convert it with to_timestamp_ltz"};
  constexpr Spelling kForText = {
      ", which is a time on the calendar, written as 2026-01-31 10:00:00.5, perhaps with a T or an "
      "offset; declare any other spelling as STRING, and compute a column with TO_TIMESTAMP",
      ", which this format writes as 2026-01-31 10:00:00.5, perhaps with a T or an offset; declare "
      "any other spelling as string"};
  return (IsJsonNumber(text) ? kForNumber : kForText).In(language);
}

}  // namespace

ValueRules ValueRules::Of(const proto::Format& format) {
  return {.lenient = !format.has_table(),
          .language = LanguageOf(format),
          .ignore_errors = format.table().ignore_parse_errors(),
          .require_fields = format.table().require_fields()};
}

void ConventionClues::Complete(Conventions& conventions) const {
  // One mistyped 1,75 among many values such as 1.125 must not turn those into thousands.
  constexpr int kMostAmbiguousPerClue = 4;
  if (conventions.decimal == 0 && decimal_comma > decimal_point) {
    conventions.point_may_group = true;
    if (ambiguous_point <= kMostAmbiguousPerClue * decimal_comma) conventions.decimal = ',';
  } else if (conventions.decimal == 0 && decimal_point > 0) {
    conventions.point_may_group = false;
    if (ambiguous_comma <= kMostAmbiguousPerClue * decimal_point) conventions.decimal = '.';
  }
  if (conventions.date_order == DateOrder::kUnknown && day_first != month_first) {
    conventions.date_order = day_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
}

ValueParser::ValueParser(const ValueRules& rules, absl::TimeZone zone,
                         proto::ColumnOrigin::EpochUnit unit, OnIgnored on_ignored)
    : rules_(rules),
      zone_(zone),
      on_ignored_(std::move(on_ignored)),
      epoch_shift_(EpochShiftOf(unit)),
      refuses_seconds_(unit == proto::ColumnOrigin::PRESUMED_MILLISECONDS),
      least_plain_epoch_(rules.lenient ? LeastPlainEpoch(epoch_shift_) : kMaxTime),
      most_plain_epoch_(epoch_shift_ ? kLatestTimestamp : kMostSureEpoch) {}

void ValueParser::Use(const Conventions& conventions, ConventionClues* clues) {
  conventions_ = conventions;
  clues_ = clues;
}

absl::Status ValueParser::AppendText(std::string_view text, Column& out) {
  if (out.type().kind() == Type::kString) {
    out.AppendString(text);
    return absl::OkStatus();
  }
  if (int64_t integer = 0; ParseShortInteger(text, integer) && TryAppendInteger(integer, out)) {
    return absl::OkStatus();
  }
  absl::Status status = ParseText(text, out);
  if (!status.ok()) status = OnError(std::move(status), text, out);
  return status;
}

absl::Status ValueParser::AppendNumber(std::string_view plain, Column& out) {
  const Type& type = out.type();
  absl::Status status;
  if (HoldsNumbers(type)) {
    status = FitNumber(plain, rules_.language, out);
  } else if (rules_.lenient && type.is_timestamp()) {
    status = ParseEpoch(plain, out);
  } else if (rules_.special != nullptr && IsDateOrTime(type) && ParseWhole(plain)) {
    const absl::StatusOr<std::string> time = rules_.special->TimeOf(*ParseWhole(plain), type);
    status = time.ok() ? ParseText(*time, out) : time.status();
  } else if (!rules_.lenient && type.kind() == Type::kBytes) {
    status = WrongType(plain, type);
  } else {
    return AppendText(plain, out);
  }
  if (!status.ok()) status = OnError(std::move(status), plain, out);
  return status;
}

absl::Status ValueParser::AppendStructure(std::string_view text, Column& out) {
  if (rules_.lenient) {
    return Invalid("{} is not of type {}{}", Excerpt(text), out.type().ToString(),
                   text.starts_with('[') ? "" : "; `from` can name a field inside it");
  }
  const std::optional<std::string> number = rules_.special != nullptr && out.type().is_numeric()
                                                ? rules_.special->NumberOf(text)
                                                : std::nullopt;
  return number ? AppendNumber(*number, out) : OnError(WrongType(text, out.type()), text, out);
}

absl::Status ValueParser::WrongType(std::string_view text, const Type& type) const {
  return Invalid("'{}' is not of type {}{}", Excerpt(text), SpellType(type, rules_.language),
                 rules_.lenient ? "" : AdviceOnFlinkSpelling(text, type, rules_.language));
}

absl::Status ValueParser::OnError(absl::Status error, std::string_view text, Column& out) const {
  if (rules_.special != nullptr) {
    WEIR_RETURN_IF_ERROR(rules_.special->CheckUnreadable(text, out.type()));
  }
  if (!rules_.blank_is_null || !utf8::Trimmed(text).empty()) {
    if (!rules_.ignore_errors) return error;
    if (on_ignored_) on_ignored_(error);
  }
  out.AppendNull();
  return absl::OkStatus();
}

// For a column that is not a string.
absl::Status ValueParser::ParseText(std::string_view text, Column& out) {
  const Type& type = out.type();
  if (type.kind() == Type::kBytes && TryAppendBase64(text, out)) return absl::OkStatus();
  const bool lenient = rules_.lenient;
  text = lenient ? Trim(text) : utf8::Trimmed(text);
  if (clues_ != nullptr) NoteClues(text, type);
  if (lenient && (clues_ != nullptr || text.empty() || IsNullWord(text))) {
    out.AppendNull();
    return absl::OkStatus();
  }
  if (HasDate(type.kind()))
    return lenient ? ParseLenientTime(text, out) : ParseFlinkTime(text, out);
  if (HoldsNumbers(type))
    return lenient ? ParseLenientNumber(text, out) : ParseFlinkNumber(text, out);
  if (type.kind() == Type::kBoolean) return FitBoolean(text, out);
  return type.kind() == Type::kTime ? FitTimeOfDay(text, out) : WrongType(text, type);
}

absl::Status ValueParser::ParseFlinkNumber(std::string_view text, Column& out) const {
  const Type& type = out.type();
  if (rules_.special != nullptr && !type.is_integer()) {
    WEIR_RETURN_IF_ERROR(rules_.special->CheckNumberText(text, type));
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
  return IsJsonNumber(text) ? FitNumber(text, rules_.language, out) : WrongType(text, type);
}

absl::Status ValueParser::ParseFlinkTime(std::string_view text, Column& out) const {
  const Type& type = out.type();
  if (type.kind() == Type::kDate) {
    const std::optional<int64_t> days = ParseWholeDate(text);
    if (!days) return WrongType(text, type);
    out.AppendInt(*days);
    return absl::OkStatus();
  }
  constexpr size_t kDateBytes = 10;
  if (text.size() <= kDateBytes || text[4] != '-') return WrongType(text, type);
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
  if (!time.ok()) return WrongType(text, type);
  // Flink does not cut a value to its column's precision, so every digit that fits is kept.
  return FitTimestamp(*time, zone_, /*digits=*/9, out);
}

absl::Status ValueParser::ParseEpoch(std::string_view plain, Column& out) {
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
        "{} is {} as seconds, but in 1970 as milliseconds; give the column `unit: s`, or "
        "`unit: ms` if 1970 is meant",
        Excerpt(plain), FormatTimestamp(time->floor * 1000));
  }
  if (!epoch_shift_ && !epoch_in_1970_ && time->floor > 0 && time->floor < kStartOf1971) {
    epoch_in_1970_ = time->floor;
  }
  TimestampParts instant{.wall_ms = time->floor, .offset_seconds = 0};
  if (digits > 3) {
    const std::optional<ScaledNumber> ns = ScaleNumber(plain, epoch_shift_.value_or(0) + 6);
    const std::optional<ScaledNumber> us = ScaleNumber(plain, epoch_shift_.value_or(0) + 3);
    instant.ns_in_ms = ns ? FloorMod(ns->floor, 1'000'000) : FloorMod(us->floor, 1000) * 1000;
  }
  return FitTimestamp(instant, zone_, digits, out);
}

absl::Status ValueParser::ParseLenientNumber(std::string_view text, Column& out) {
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

absl::Status ValueParser::ParseLenientTime(std::string_view text, Column& out) {
  // Numbers are checked for first, because a failed ReadTimestamp is slow: it formats an error.
  const bool is_date = out.type().kind() == Type::kDate;
  if (!is_date && IsJsonNumber(text)) return ParseEpoch(text, out);
  const absl::StatusOr<TimestampParts> time = ReadTimestamp(text, conventions_.date_order);
  if (time.ok()) return FitTimestamp(*time, zone_, out.type().precision(), out);
  const bool number = !is_date && (PlainNumber(text, '.') || PlainNumber(text, ','));
  return number ? ParseLenientNumber(text, out) : time.status();
}

void ValueParser::NoteClues(std::string_view text, const Type& type) {
  if (HasDate(type.kind())) {
    const bool day_first = ParseTimestamp(text, {zone_, DateOrder::kDayFirst}).ok();
    const bool month_first = ParseTimestamp(text, {zone_, DateOrder::kMonthFirst}).ok();
    // The last test leaves out a date with a short year: 26/04/03 may start with its year.
    if (day_first != month_first && ParseTimestamp(text).ok()) {
      (day_first ? clues_->day_first : clues_->month_first) = true;
    }
    return;
  }
  const bool by_point = PlainNumber(text, '.').has_value();
  const bool by_comma = PlainNumber(text, ',').has_value();
  if (by_point != by_comma) ++(by_point ? clues_->decimal_point : clues_->decimal_comma);
  if (by_point && by_comma && text.find('.') != std::string_view::npos) ++clues_->ambiguous_point;
  if (by_point && by_comma && text.find(',') != std::string_view::npos) ++clues_->ambiguous_comma;
}

}  // namespace weir::formats
