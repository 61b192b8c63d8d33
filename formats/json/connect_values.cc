#include "formats/json/connect_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <absl/strings/escaping.h>
#include <simdjson.h>

#include "common/data/value_text.h"
#include "common/time/calendar.h"
#include "common/time/timestamp.h"

namespace weir::formats {
namespace {

// Enough for PostgreSQL's 1,000 digits. It bounds the division below, which takes quadratic time.
constexpr size_t kLongestDecimalBytes = 512;

void NegateBigEndian(std::string& bytes) {
  int carry = 1;
  for (size_t i = bytes.size(); i-- > 0;) {
    const int sum = static_cast<uint8_t>(~bytes[i]) + carry;
    bytes[i] = static_cast<char>(sum);
    carry = sum >> 8;
  }
}

std::string DigitsOfBigEndian(std::string magnitude) {
  std::string digits;
  for (size_t first = 0; first < magnitude.size();) {
    int remainder = 0;
    for (size_t i = first; i < magnitude.size(); ++i) {
      const int dividend = remainder << 8 | static_cast<uint8_t>(magnitude[i]);
      magnitude[i] = static_cast<char>(dividend / 10);
      remainder = dividend % 10;
    }
    digits += static_cast<char>('0' + remainder);
    while (first < magnitude.size() && magnitude[first] == 0) ++first;
  }
  return {digits.rbegin(), digits.rend()};
}

double CountsPerDay(int digits) { return kDaySeconds * std::pow(10.0, digits); }

// The start of the year 1, or the first or last second of 9999-12-31, which stand for "no bound".
bool IsSentinel(int64_t count, int digits) {
  constexpr int64_t kYearOne = -62'135'596'800;
  constexpr int64_t kLastDay = 253'402'214'400;
  const auto per_second = static_cast<int64_t>(PowerOfTen(digits));
  return count == kYearOne * per_second || count == kLastDay * per_second ||
         count == (kLastDay + kDaySeconds - 1) * per_second ||
         count == (kLastDay + kDaySeconds) * per_second - 1;
}

// Debezium takes the unit from the precision of the database's column, so the precision that is
// declared here suggests it too. But TIMESTAMP(3) is often declared for microseconds, so the size
// of the number has to agree. Units are a thousand times apart: at most one of them puts a number
// between 100 and 100,000 days from 1970.
std::optional<int> InferTimestampDigits(int64_t count, int precision) {
  constexpr double kLeastDays = 100;
  const int declared = std::max((precision + 2) / 3, 1) * 3;
  const auto days = [&](int digits) {
    return std::abs(static_cast<double>(count)) / CountsPerDay(digits);
  };
  const auto is_likely = [&](int digits) {
    return days(digits) >= kLeastDays && days(digits) < kLeastDays * 1000;
  };
  for (const int digits : {3, 6}) {
    if (IsSentinel(count, digits)) return digits;
  }
  if (count == 0 || is_likely(declared)) return declared;
  const bool is_impossible = days(declared) > static_cast<double>(kLatestTimestamp) / kDayMs;
  return is_impossible && is_likely(declared + 3) ? std::optional(declared + 3) : std::nullopt;
}

}  // namespace

std::optional<std::string> SpellBase64Decimal(std::string_view base64, int64_t scale) {
  constexpr int64_t kMostScale = 1 << 20;
  std::string bytes;
  if (!absl::Base64Unescape({base64.data(), base64.size()}, &bytes) || bytes.empty() ||
      bytes.size() > kLongestDecimalBytes || scale > kMostScale || scale < -kMostScale) {
    return std::nullopt;
  }
  const bool negative = static_cast<int8_t>(bytes.front()) < 0;
  if (negative) NegateBigEndian(bytes);
  std::string number = DigitsOfBigEndian(std::move(bytes));
  if (scale > 0 && scale < std::ssize(number)) {
    number.insert(number.size() - scale, ".");
  } else if (scale != 0) {
    number += fmt::format("e{}", -scale);
  }
  return negative ? "-" + number : number;
}

std::optional<std::string> SpellVariableDecimal(std::string_view json) {
  simdjson::dom::parser parser;
  simdjson::dom::object object;
  int64_t scale = 0;
  std::string_view value;
  if (parser.parse(json.data(), json.size()).get(object) != simdjson::SUCCESS ||
      object.size() != 2 || object["scale"].get(scale) != simdjson::SUCCESS ||
      object["value"].get(value) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return SpellBase64Decimal(value, scale);
}

std::optional<TimeCount> TimeCountNamed(std::string_view name) {
  using enum TimeCount::Of;
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, TimeCount>>({
      {"io.debezium.time.Date", {kDate}},
      {"io.debezium.time.Time", {kTimeOfDay, 3}},
      {"io.debezium.time.MicroTime", {kTimeOfDay, 6}},
      {"io.debezium.time.NanoTime", {kTimeOfDay, 9}},
      {"io.debezium.time.Timestamp", {kWallClock, 3}},
      {"io.debezium.time.MicroTimestamp", {kWallClock, 6}},
      {"io.debezium.time.NanoTimestamp", {kWallClock, 9}},
      {"org.apache.kafka.connect.data.Date", {kDate}},
      {"org.apache.kafka.connect.data.Time", {kTimeOfDay, 3}},
      {"org.apache.kafka.connect.data.Timestamp", {kInstant, 3}},
  });
  for (const auto& [known, unit] : kNames) {
    if (name == known) return unit;
  }
  return std::nullopt;
}

absl::StatusOr<TimeCount> InferTimeCount(int64_t count, const Type& column) {
  if (column.kind() == Type::kDate) return TimeCount{};
  if (column.kind() == Type::kTime) {
    // Microseconds are the default. A number that is a time of day in milliseconds too is
    // ambiguous.
    if (count == 0 || (count >= kDayMs && count < kDayMs * 1000)) {
      return TimeCount{TimeCount::Of::kTimeOfDay, 6};
    }
  } else if (const std::optional<int> digits = InferTimestampDigits(count, column.precision())) {
    return TimeCount{TimeCount::Of::kWallClock, *digits};
  }
  return Invalid(
      "the message has no schema to tell the unit of {} in a {}; {}, or declare the column as "
      "BIGINT",
      count, column.ToSql(), kSendSchemas);
}

std::string SpellTimeCount(int64_t count, TimeCount unit, const Type& column) {
  using enum TimeCount::Of;
  const Type ticks = Type::WithPrecision(Type::kTimestamp, unit.digits);
  const int64_t per_day = unit.of == kDate ? 1 : kDayMs * ticks.ticks_per_ms();
  const int64_t days = FloorDiv(count, per_day);
  // PostgreSQL's infinities come as counts near the ends of 64 bits.
  constexpr int64_t kInfinite = 9'223'372'036'825'200'000;
  if (days < kEarliestTimestamp / kDayMs || days > kLatestTimestamp / kDayMs ||
      count >= kInfinite || count <= -kInfinite || (unit.of == kTimeOfDay && days != 0)) {
    return fmt::format("{} (out of range)", count);
  }
  ByteBuffer text;
  if (unit.of == kDate ||
      (unit.of != kTimeOfDay && column.kind() == Type::kDate && count % per_day == 0)) {
    AppendDate(days, text);
    if (column.is_timestamp()) text.Append("T00:00:00");
    return std::string(text.view());
  }
  AppendDateTime(count, ticks, TimeSpelling::kIso, kFewestDigits, text);
  if (unit.of == kInstant && column.kind() == Type::kTimestampLtz) text.AppendByte('Z');
  return std::string(text.view().substr(unit.of == kTimeOfDay ? text.view().find('T') + 1 : 0));
}

bool MayBeBase64Decimal(std::string_view text, const Type& column) {
  if (text.size() % 4 != 0 || text.find_first_of(".-") != std::string_view::npos) return false;
  const std::optional<std::string> unscaled = SpellBase64Decimal(text, 0);
  if (!unscaled || !ParseDouble(text)) return unscaled.has_value();
  // It is a number too, as 1234 is. As text, a decimal with a scale would have had a point.
  return column.kind() == Type::kDecimal && column.scale() > 0 &&
         FitsDecimal(ParseDecimal(*unscaled, 0).value_or(0), column.precision());
}

}  // namespace weir::formats
