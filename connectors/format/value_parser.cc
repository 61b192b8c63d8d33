#include "connectors/format/value_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "common/time/calendar.h"
#include "common/time/clock.h"
#include "common/time/zone.h"
#include "connectors/format/metadata.h"
#include "connectors/format/numbers.h"

namespace weir {
namespace {

constexpr int64_t kStartOf1971 = 31'536'000'000;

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

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  const auto same = [](char given, char known) { return absl::ascii_tolower(given) == known; };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(text, word, same); });
}

bool IsNullWord(std::string_view text) {
  return text.size() <= 4 && IsAnyOf(text, {"null", "\\n"});
}

absl::Status AppendBoolean(std::string_view text, Column& out) {
  const bool value = IsAnyOf(text, {"true", "t", "yes", "y", "1"});
  if (!value && !IsAnyOf(text, {"false", "f", "no", "n", "0"})) {
    return Invalid("'{}' is neither true nor false", Excerpt(text));
  }
  out.AppendInt(value ? 1 : 0);
  return absl::OkStatus();
}

absl::Status AppendWhole(std::string_view plain, Column& out) {
  const std::optional<ScaledNumber> number = ScaleNumber(plain, 0);
  if (!number) return Invalid("{} is too large for {}", Excerpt(plain), out.type().ToString());
  if (!number->whole) {
    return Invalid("{} is not a whole number; declare the column as double", Excerpt(plain));
  }
  if (!FitsInteger(number->floor, out.type().kind())) {
    return Invalid("{} is too large for {}; declare the column as bigint", Excerpt(plain),
                   out.type().ToString());
  }
  out.AppendInt(number->floor);
  return absl::OkStatus();
}

absl::Status AppendReal(std::string_view plain, Column& out) {
  std::optional<double> value = ParsePlainDouble(plain);
  // from_chars also refuses a number that is too near zero.
  if (!value && ScaleNumber(plain, 0)) value = plain.starts_with('-') ? -0.0 : 0.0;
  if (value && out.type().kind() == Type::kFloat) value = ParseFloat(plain);
  if (!value || std::isinf(*value)) {
    return Invalid("{} is too large for {}", Excerpt(plain), out.type().ToString());
  }
  out.AppendDouble(*value);
  return absl::OkStatus();
}

absl::Status AppendFixedPoint(std::string_view plain, Column& out) {
  const std::optional<Int128> value = ParseDecimal(plain, out.type().scale());
  if (!value || !FitsDecimal(*value, out.type().precision())) {
    return Invalid("{} is too large for {}", Excerpt(plain), out.type().ToString());
  }
  out.AppendDecimal(*value);
  return absl::OkStatus();
}

absl::Status AppendTimeOfDay(std::string_view text, Column& out) {
  std::optional<int64_t> ms = ParseTime(text, TimeSpelling::kIso);
  if (!ms && text.find(':') != std::string_view::npos) ms = ParseTime(text, TimeSpelling::kLenient);
  if (!ms) return Invalid("'{}' is not a time of day, such as 10:00:00", Excerpt(text));
  AppendInstant(*ms, absl::UTCTimeZone(), out);
  return absl::OkStatus();
}

// The digits of a timestamp that are below a millisecond, as nanoseconds.
int64_t NanosecondsInMs(std::string_view text) {
  const size_t mark = text.find_first_of(".,", text.find(':'));
  if (mark == std::string_view::npos) return 0;
  std::string_view digits = text.substr(mark + 1);
  digits = digits.substr(0, digits.find_first_not_of("0123456789"));
  int64_t ns = 0;
  for (size_t i = 3; i < 9; ++i) ns = ns * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  return ns;
}

bool HasDate(Type::Kind kind) {
  return kind == Type::kTimestamp || kind == Type::kLocalTimestamp || kind == Type::kDate;
}

int64_t LeastPlainEpoch(std::optional<int> epoch_shift) {
  if (!epoch_shift) return kStartOf1971;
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

ValueParser::ValueParser(std::optional<int> epoch_shift, absl::TimeZone zone)
    : epoch_shift_(epoch_shift), least_plain_epoch_(LeastPlainEpoch(epoch_shift)), zone_(zone) {}

ValueParser::ValueParser(const TableValues& table) : table_(table), least_plain_epoch_(kMaxTime) {}

void ValueParser::Use(const Conventions& conventions, Evidence* evidence) {
  conventions_ = conventions;
  evidence_ = evidence;
}

absl::Status ValueParser::AppendNumber(std::string_view plain, Column& out) {
  if (table_) return table_->AppendNumber(plain, out);
  switch (out.type().kind()) {
    case Type::kTinyint:
    case Type::kSmallint:
    case Type::kInt:
    case Type::kBigint:
    case Type::kInterval:
    case Type::kMonths:
      return AppendWhole(plain, out);
    case Type::kFloat:
    case Type::kDouble:
      return AppendReal(plain, out);
    case Type::kDecimal:
      return AppendFixedPoint(plain, out);
    case Type::kTimestamp:
    case Type::kLocalTimestamp:
      return AppendEpoch(plain, out);
    default:
      return AppendText(plain, out);
  }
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
  if (kind == Type::kBoolean) return AppendBoolean(text, out);
  if (HasDate(kind)) return AppendSpelledTime(text, out);
  if (kind == Type::kTime) return AppendTimeOfDay(text, out);
  if (out.type().is_numeric() || kind == Type::kInterval || kind == Type::kMonths) {
    return AppendSpelledNumber(text, out);
  }
  return Invalid("'{}' is not of type {}", Excerpt(text), out.type().ToString());
}

absl::Status ValueParser::AppendTime(int64_t time_ms, int64_t ns_in_ms, Column& out) const {
  const Type& type = out.type();
  if (type.ticks_per_ms() == 1) {
    AppendInstant(time_ms, zone_, out);
    return absl::OkStatus();
  }
  constexpr int64_t kMarginMs = kDayMs;
  if (std::abs(time_ms) > kMaxTime / type.ticks_per_ms() - kMarginMs) {
    return Invalid("{} is outside the years 1677 to 2262, which is as far as {} reaches",
                   FormatTimestamp(time_ms), type.ToString());
  }
  if (type.kind() == Type::kLocalTimestamp) time_ms = ToWallClock(time_ms, zone_);
  ns_in_ms -= ns_in_ms % static_cast<int64_t>(PowerOfTen(9 - type.precision()));
  out.AppendInt(time_ms * type.ticks_per_ms() + ns_in_ms / (1'000'000 / type.ticks_per_ms()));
  return absl::OkStatus();
}

absl::Status ValueParser::AppendEpoch(std::string_view plain, Column& out) {
  const std::optional<ScaledNumber> time = ScaleNumber(plain, epoch_shift_.value_or(0));
  if (!time || time->floor < kEarliestTimestamp || time->floor > kLatestTimestamp) {
    constexpr std::array kUnits = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
    return Invalid(
        "{} {} since 1970 is outside the years 0000 to 9999; set the column's `unit` to the right "
        "one of s, ms, us and ns",
        Excerpt(plain), kUnits[1 - epoch_shift_.value_or(0) / 3]);
  }
  if (!epoch_shift_ && !epoch_in_1970_ && time->floor > 0 && time->floor < kStartOf1971) {
    epoch_in_1970_ = time->floor;
  }
  if (out.type().ticks_per_ms() == 1) return AppendTime(time->floor, 0, out);
  const std::optional<ScaledNumber> ns = ScaleNumber(plain, epoch_shift_.value_or(0) + 6);
  const std::optional<ScaledNumber> us = ScaleNumber(plain, epoch_shift_.value_or(0) + 3);
  return AppendTime(time->floor,
                    ns ? FloorMod(ns->floor, 1'000'000) : FloorMod(us->floor, 1000) * 1000, out);
}

absl::Status ValueParser::AppendSpelledNumber(std::string_view text, Column& out) {
  const char decimal = conventions_.decimal;
  if (out.type().is_floating()) {
    const bool point_is_decimal = decimal == '.' || (decimal == 0 && !conventions_.point_may_group);
    const std::optional<double> value = ParsePlainDouble(text);
    if (value && (point_is_decimal || text.find('.') == std::string_view::npos)) {
      if (out.type().kind() == Type::kFloat && std::isfinite(*value)) return AppendReal(text, out);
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
  if (out.type().kind() == Type::kLocalTimestamp) {
    // This way, a time that the zone skips stays as it is.
    const auto spelling = text.find('T') < text.size() ? TimeSpelling::kIso : TimeSpelling::kSql;
    if (const std::optional<int64_t> ticks = ParseDateTime(text, out.type(), spelling)) {
      out.AppendInt(*ticks);
      return absl::OkStatus();
    }
  }
  const absl::StatusOr<int64_t> time = ParseTimestamp(text, {zone_, conventions_.date_order});
  if (time.ok()) {
    return AppendTime(*time, out.type().ticks_per_ms() == 1 ? 0 : NanosecondsInMs(text), out);
  }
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

}  // namespace weir
