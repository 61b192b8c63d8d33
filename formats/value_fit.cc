#include "formats/value_fit.h"

#include <charconv>
#include <cmath>
#include <optional>

#include <absl/strings/escaping.h>

#include "common/base/text.h"
#include "common/data/value_text.h"
#include "common/time/calendar.h"
#include "expr/numbers.h"
#include "formats/numbers.h"

namespace weir::formats {
namespace {

absl::Status TooLarge(std::string_view plain, const Type& type, Language language,
                      std::optional<Type> wider = std::nullopt) {
  return Invalid("{} is too large for {}; declare the column {}", Excerpt(plain),
                 SpellType(type, language),
                 wider ? "as " + SpellType(*wider, language) : "with a type that has more digits");
}

absl::Status FitWhole(std::string_view plain, Language language, Column& out) {
  const std::optional<ScaledNumber> number = ScaleNumber(plain, 0);
  if (!number) return TooLarge(plain, out.type(), language);
  if (!number->whole) {
    return Invalid("{} is not a whole number; declare the column as {}", Excerpt(plain),
                   SpellType(Type::kDouble, language));
  }
  if (!FitsInteger(number->floor, out.type().kind())) {
    return TooLarge(plain, out.type(), language, Type::kBigint);
  }
  out.AppendInt(number->floor);
  return absl::OkStatus();
}

template <typename Real>
absl::Status FitReal(std::string_view plain, Language language, Column& out) {
  Real value = 0;
  if (std::from_chars(plain.data(), plain.data() + plain.size(), value).ec != std::errc()) {
    // from_chars also refuses a number that is too near zero.
    if (!ScaleNumber(plain, 0)) return TooLarge(plain, out.type(), language);
    value = static_cast<Real>(ParseDouble(plain).value_or(0));
  }
  out.AppendDouble(value);
  return absl::OkStatus();
}

absl::Status FitFixedPoint(std::string_view plain, Language language, Column& out) {
  const std::optional<Int128> value = ParseDecimal(plain, out.type().scale());
  if (!value || !FitsDecimal(*value, out.type().precision())) {
    return TooLarge(plain, out.type(), language);
  }
  out.AppendDecimal(*value);
  return absl::OkStatus();
}

// Drops what is finer than `digits` of a second.
void CutFraction(int digits, int64_t& ms, int64_t& ns_in_ms) {
  if (digits < 3) ms -= FloorMod(ms, static_cast<int64_t>(PowerOfTen(3 - digits)));
  ns_in_ms -= ns_in_ms % static_cast<int64_t>(PowerOfTen(9 - digits));
}

std::optional<TimestampParts> ReadTimeOfDay(std::string_view text) {
  constexpr size_t kBytesWithMs = 12;
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  if (text.size() <= kBytesWithMs) {
    if (const std::optional<int64_t> ms = ParseTime(text, TimeSpelling::kLenient)) {
      return TimestampParts{*ms};
    }
  }
  const absl::StatusOr<TimestampParts> time = ReadTimestamp(fmt::format("1970-01-01T{}", text));
  return time.ok() && time->wall_ms < kDayMs ? std::optional(*time) : std::nullopt;
}

}  // namespace

bool FitsInteger(int64_t value, Type::Kind kind) {
  return expr::IntegerRange(kind == Type::kMonths ? Type::kInt : kind).Holds(value);
}

absl::Status FitNumber(std::string_view plain, Language language, Column& out) {
  switch (out.type().kind()) {
    case Type::kFloat:
      return FitReal<float>(plain, language, out);
    case Type::kDouble:
      return FitReal<double>(plain, language, out);
    case Type::kDecimal:
      return FitFixedPoint(plain, language, out);
    default:
      return FitWhole(plain, language, out);
  }
}

absl::Status FitBoolean(std::string_view text, Column& out) {
  const std::optional<bool> value = ParseBoolean(text);
  if (!value) {
    return Invalid("'{}' is neither true nor false, nor t, f, yes, no, y, n, 1 or 0",
                   Excerpt(text));
  }
  out.AppendInt(*value ? 1 : 0);
  return absl::OkStatus();
}

absl::Status FitTimeOfDay(std::string_view text, Column& out) {
  std::optional<TimestampParts> time = ReadTimeOfDay(text);
  if (!time) return Invalid("'{}' is not a time of day, such as 10:00:00", Excerpt(text));
  int64_t ms = FloorMod(time->InstantMs(absl::UTCTimeZone()), kDayMs);
  CutFraction(out.type().precision(), ms, time->ns_in_ms);
  if (time->ns_in_ms != 0) {
    return Invalid(
        "'{}' is finer than the milliseconds that a TIME holds; declare the column as TIME(3) to "
        "drop the rest, or as STRING",
        Excerpt(text));
  }
  out.AppendInt(ms);
  return absl::OkStatus();
}

absl::Status FitTimestamp(const TimestampParts& time, const absl::TimeZone& zone, int digits,
                          Column& out) {
  const Type& type = out.type();
  int64_t ms =
      type.kind() == Type::kTimestampLtz ? time.InstantMs(zone) : time.LocalTimeIn(zone).ms;
  if (type.kind() == Type::kDate) {
    out.AppendInt(FloorDiv(ms, kDayMs));
    return absl::OkStatus();
  }
  int64_t ns_in_ms = time.ns_in_ms;
  CutFraction(digits, ms, ns_in_ms);
  const int64_t ticks_per_ms = type.ticks_per_ms();
  if (ticks_per_ms > 1 && std::abs(ms) > kMaxTime / ticks_per_ms - kDayMs) {
    return Invalid(
        "{} is outside the years 1677 to 2262, which is as far as nanoseconds reach; declare the "
        "column with a precision of 6",
        FormatTimestamp(ms));
  }
  out.AppendInt(ms * ticks_per_ms + ns_in_ms / (1'000'000 / ticks_per_ms));
  return absl::OkStatus();
}

bool TryAppendBase64(std::string_view text, Column& out) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return false;
  out.AppendString(bytes);
  return true;
}

}  // namespace weir::formats
