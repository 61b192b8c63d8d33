#include "common/data/value_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>

#include <absl/strings/ascii.h>

#include "common/base/utf8.h"
#include "common/data/decimal_digits.h"
#include "common/time/calendar.h"
#include "common/time/zone.h"

namespace weir {
namespace {

using Text = std::string_view;

constexpr int64_t kSecondNanos = 1'000'000'000;

constexpr auto kPowersOfTen = [] {
  std::array<Int128, Type::kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool Skip(Text& text, char expected) {
  if (!text.starts_with(expected)) return false;
  text.remove_prefix(1);
  return true;
}

// True if it was a minus.
bool SkipSign(Text& text) { return !Skip(text, '+') && Skip(text, '-'); }

Text TakeDigits(Text& text) {
  const Text digits(text.begin(), std::ranges::find_if_not(text, IsDigit));
  text.remove_prefix(digits.size());
  return digits;
}

bool TakeNumber(Text& text, size_t least_digits, size_t most_digits, int& number) {
  size_t digits = 0;
  uint32_t value = 0;
  for (; digits < text.size() && IsDigit(text[digits]); ++digits) {
    value = value * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  if (digits < least_digits || digits > most_digits) return false;
  number = static_cast<int>(value);
  return true;
}

template <typename T>
std::optional<T> ParseFloating(Text text) {
  const T sign = SkipSign(text) ? -1 : 1;
  if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
  if (text == "Infinity") return sign * std::numeric_limits<T>::infinity();
  if (text.empty() || !(IsDigit(text.front()) || text.front() == '.')) return std::nullopt;
  if (Text("dDfF").find(text.back()) != Text::npos) text.remove_suffix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc()) value = static_cast<T>(std::strtod(std::string(text).c_str(), nullptr));
  return sign * value;
}

void AppendZeros(size_t count, ByteBuffer& out) { std::fill_n(out.Extend(count), count, '0'); }

// Writes exactly `count` digits, with leading zeros.
void WriteDigits(uint32_t value, int count, char* text) {
  for (int i = count - 1; i >= 0; --i, value /= 10) text[i] = static_cast<char>('0' + value % 10);
}

void AppendDigits(int64_t value, int count, ByteBuffer& out) {
  WriteDigits(static_cast<uint32_t>(value), count, out.Extend(count));
}

// "12:00:00" or "26-01-31".
void AppendThreePairs(uint32_t first, uint32_t second, uint32_t third, char separator,
                      ByteBuffer& out) {
  const uint64_t pairs = first | uint64_t{second} << 24 | uint64_t{third} << 48;
  const uint64_t tens = (pairs * 103 >> 10) & 0x000f00000f00000f;
  const uint64_t marks = 0x3030003030003030 | separator * uint64_t{0x0000010000010000};
  out.AppendFixed(marks | tens | (pairs - tens * 10) << 8);
}

using DigitBuffer = std::array<char, 40>;

Text DigitsOf(Int128 number, DigitBuffer& buffer) {
  __extension__ using Magnitude = unsigned __int128;
  char* first = buffer.data() + buffer.size();
  Magnitude value = number < 0 ? -static_cast<Magnitude>(number) : number;
  for (; value > std::numeric_limits<uint64_t>::max(); value /= 10) {
    *--first = static_cast<char>('0' + value % 10);
  }
  auto rest = static_cast<uint64_t>(value);
  do {
    *--first = static_cast<char>('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  return {first, buffer.data() + buffer.size()};
}

template <typename T>
void AppendFloating(T value, ByteBuffer& out) {
  if (std::signbit(value) && !std::isnan(value)) out.AppendByte('-');
  if (!std::isfinite(value)) return out.Append(std::isnan(value) ? "NaN" : "Infinity");
  const DecimalDigits decimal(value);
  const Text digits = decimal.digits();
  const bool scientific = decimal.exponent() < -3 || decimal.exponent() >= 7;
  if (!scientific && decimal.exponent() < 0) {
    out.Append("0.");
    AppendZeros(-decimal.exponent() - 1, out);
    return out.Append(digits);
  }
  const size_t whole = scientific ? 1 : decimal.exponent() + 1;
  out.Append(digits.substr(0, whole));
  AppendZeros(whole - std::min(whole, digits.size()), out);
  out.AppendByte('.');
  out.Append(whole < digits.size() ? digits.substr(whole) : "0");
  if (scientific) {
    out.AppendByte('E');
    AppendInteger(decimal.exponent(), out);
  }
}

std::optional<int64_t> DaysOf(int year, int month, int day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<int64_t> TakeDate(Text& text, TimeSpelling spelling) {
  const size_t least = spelling == TimeSpelling::kLenient ? 1 : 2;
  int year = 0;
  int month = 0;
  int day = 0;
  const bool found = TakeNumber(text, 4, 4, year) && Skip(text, '-') &&
                     TakeNumber(text, least, 2, month) && Skip(text, '-') &&
                     TakeNumber(text, least, 2, day);
  return found ? DaysOf(year, month, day) : std::nullopt;
}

std::optional<int64_t> ParseNanosOfDay(Text text, size_t least_digits, int least_parts) {
  std::array<int, 3> parts{};
  int count = 0;
  do {
    if (!TakeNumber(text, least_digits, 2, parts[count++])) return std::nullopt;
  } while (count < 3 && Skip(text, ':'));
  int64_t nanos = 0;
  if (count == 3 && Skip(text, '.')) {
    const size_t digits = text.size();
    int fraction = 0;
    if (!TakeNumber(text, digits, 9, fraction)) return std::nullopt;
    nanos = fraction * static_cast<int64_t>(kPowersOfTen[9 - digits]);
  }
  if (!text.empty() || count < least_parts || parts[0] > 23 || parts[1] > 59 || parts[2] > 59) {
    return std::nullopt;
  }
  return (parts[0] * 3600 + parts[1] * 60 + parts[2]) * kSecondNanos + nanos;
}

void AppendClock(uint32_t second_of_day, uint32_t nanos, int fraction_digits, ByteBuffer& out) {
  AppendThreePairs(second_of_day / 3600, second_of_day / 60 % 60, second_of_day % 60, ':', out);
  if (fraction_digits == 0 || (fraction_digits == kFewestDigits && nanos == 0)) return;
  out.AppendByte('.');
  const size_t start = out.size();
  AppendDigits(nanos / 1'000'000, 3, out);
  if (fraction_digits > 3 || nanos % 1'000'000 != 0) AppendDigits(nanos % 1'000'000, 6, out);
  if (fraction_digits != kFewestDigits) return out.Truncate(start + fraction_digits);
  while (out.view().back() == '0') out.Truncate(out.size() - 1);
}

// "+1 02:00:00.000" or "-1-06".
void AppendInterval(int64_t value, const Type& type, ByteBuffer& out) {
  out.AppendByte(value < 0 ? '-' : '+');
  const uint64_t size = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  const uint64_t unit = type == Type::kMonths ? 12 : kDayMs;
  const auto rest = static_cast<int64_t>(size % unit);
  AppendInteger(static_cast<int64_t>(size / unit), out);
  out.AppendByte(type == Type::kMonths ? '-' : ' ');
  type == Type::kMonths ? AppendDigits(rest, 2, out) : AppendTime(rest, 3, out);
}

// As Java's Duration and Period: "PT26H0.5S" or "P1Y6M".
void AppendIsoInterval(int64_t value, const Type& type, ByteBuffer& out) {
  const auto part = [&](int64_t count, char unit) {
    if (count == 0) return;
    AppendInteger(count, out);
    out.AppendByte(unit);
  };
  if (type == Type::kMonths) {
    out.Append(value == 0 ? "P0D" : "P");
    part(value / 12, 'Y');
    return part(value % 12, 'M');
  }
  out.Append("PT");
  part(value / 3'600'000, 'H');
  part(value / 60'000 % 60, 'M');
  int64_t seconds = value % 60'000;
  if (seconds == 0 && value != 0) return;
  int scale = 3;
  for (; scale > 0 && seconds % 10 == 0; --scale) seconds /= 10;
  AppendDecimal(seconds, scale, out);
  out.AppendByte('S');
}

// As java.time prints: 0, 3, 6 or 9 digits of fraction. Only an instant shows seconds that are
// zero.
void AppendJavaTime(int64_t ticks, const Type& type, ByteBuffer& out) {
  const bool time = type.kind() == Type::kTime;
  const int64_t per_ms = time ? 1 : type.ticks_per_ms();
  const int64_t nanos = FloorMod(ticks, per_ms * 1000) * (1'000'000 / per_ms);
  int digits = 9;
  while (digits > 0 && nanos % kPowersOfTen[12 - digits] == 0) digits -= 3;
  if (time) {
    AppendTime(ticks, digits, out);
  } else {
    AppendDateTime(ticks, type, TimeSpelling::kIso, digits, out);
  }
  if (type.kind() == Type::kTimestampLtz) {
    out.AppendByte('Z');
  } else if (ticks % (per_ms * 60'000) == 0) {
    out.Truncate(out.size() - 3);
  }
}

// Writes a value in either of the two styles, which differ little.
class ValueWriter {
 public:
  // Without a zone, as the print sink.
  ValueWriter(const absl::TimeZone* zone, ByteBuffer& out)
      : zone_(zone), printed_(zone == nullptr), out_(out) {}

  void Write(const Column& column, size_t row) {
    if (column.IsNull(row)) return out_.Append(printed_ ? "null" : "NULL");
    const Type& type = column.type();
    switch (type.kind()) {
      case Type::kBoolean:
        if (printed_) return out_.Append(column.Int(row) != 0 ? "true" : "false");
        return out_.Append(column.Int(row) != 0 ? "TRUE" : "FALSE");
      case Type::kFloat:
        return AppendFloat(static_cast<float>(column.Double(row)), out_);
      case Type::kDouble:
        return AppendDouble(column.Double(row), out_);
      case Type::kDecimal:
        return (printed_ ? AppendBigDecimal : AppendDecimal)(column.Decimal(row), type.scale(),
                                                             out_);
      case Type::kString:
        return out_.Append(column.String(row));
      case Type::kBytes:
        return WriteBytes(column.String(row));
      case Type::kDate:
        return AppendDate(column.Int(row), out_);
      case Type::kTime:
      case Type::kTimestampLtz:
      case Type::kTimestamp:
        return WriteTime(column.Int(row), type);
      case Type::kInterval:
      case Type::kMonths:
        return (printed_ ? AppendIsoInterval : AppendInterval)(column.Int(row), type, out_);
      case Type::kArray:
        return WriteAll("[", column.ListBegin(row), column.ListEnd(row), "]",
                        [&](size_t i) { Write(column.elements(), i); });
      case Type::kMap:
        return WriteAll("{", column.ListBegin(row), column.ListEnd(row), "}", [&](size_t i) {
          Write(column.elements().fields()[0], i);
          out_.AppendByte('=');
          Write(column.elements().fields()[1], i);
        });
      case Type::kRow:
        return WriteAll(printed_ ? "+I[" : "(", 0, column.fields().size(), printed_ ? "]" : ")",
                        [&](size_t i) { Write(column.fields()[i], row); });
      default:
        return AppendInteger(column.Int(row), out_);
    }
  }

 private:
  void WriteAll(Text open, size_t begin, size_t end, Text close, const auto& write) {
    out_.Append(open);
    for (size_t i = begin; i < end; ++i) {
      if (i > begin) out_.Append(", ");
      write(i);
    }
    out_.Append(close);
  }

  void WriteBytes(Text bytes) {
    if (!printed_) return out_.Append(bytes);
    WriteAll("[", 0, bytes.size(), "]",
             [&](size_t i) { AppendInteger(static_cast<int8_t>(bytes[i]), out_); });
  }

  void WriteTime(int64_t ticks, const Type& type) {
    if (printed_) return AppendJavaTime(ticks, type, out_);
    if (type.kind() == Type::kTime) return AppendTime(ticks, type.precision(), out_);
    if (type.kind() == Type::kTimestampLtz) {
      const int64_t per_second = type.ticks_per_ms() * 1000;
      const absl::Time time = absl::FromUnixSeconds(FloorDiv(ticks, per_second));
      ticks = SaturatingAdd(ticks, zone_->At(time).offset * per_second);
    }
    AppendDateTime(ticks, type, TimeSpelling::kSql, type.precision(), out_);
  }

  const absl::TimeZone* zone_;
  bool printed_;
  ByteBuffer& out_;
};

}  // namespace

Int128 PowerOfTen(int exponent) { return kPowersOfTen[exponent]; }

std::optional<Int128> ParseDecimal(Text text, int scale) {
  const int sign = SkipSign(text) ? -1 : 1;
  const Text whole = TakeDigits(text);
  const Text fraction = Skip(text, '.') ? TakeDigits(text) : Text();
  int exponent = 0;
  if (Skip(text, 'e') || Skip(text, 'E')) {
    const bool negative = SkipSign(text);
    if (!TakeNumber(text, 1, 9, exponent)) return std::nullopt;
    if (negative) exponent = -exponent;
  }
  const int64_t count = std::ssize(whole) + std::ssize(fraction);
  if (count == 0 || !text.empty()) return std::nullopt;

  const auto digit = [&](int64_t i) {
    if (i < 0 || i >= count) return 0;
    return (i < std::ssize(whole) ? whole[i] : fraction[i - whole.size()]) - '0';
  };
  const int64_t kept = std::ssize(whole) + exponent + scale;
  Int128 value = 0;
  for (int64_t i = 0; i < kept && (i < count || value != 0); ++i) {
    if (value >= kPowersOfTen[Type::kMaxDecimalDigits - 1]) return sign * kPowersOfTen.back();
    value = value * 10 + digit(i);
  }
  return sign * (value + (digit(kept) >= 5 ? 1 : 0));
}

std::optional<double> ParseDouble(Text text) { return ParseFloating<double>(text); }
std::optional<float> ParseFloat(Text text) { return ParseFloating<float>(text); }

std::optional<bool> ParseBoolean(Text text) {
  const auto is = [&](Text word) {
    return std::ranges::equal(text, word, {}, absl::ascii_tolower);
  };
  if (is("true") || is("t") || is("yes") || is("y") || is("1")) return true;
  if (is("false") || is("f") || is("no") || is("n") || is("0")) return false;
  return std::nullopt;
}

void AppendInteger(int64_t value, ByteBuffer& out) {
  constexpr size_t kMaxBytes = 20;
  char* const text = out.Extend(kMaxBytes);
  out.Truncate(std::to_chars(text, text + kMaxBytes, value).ptr - out.data());
}

void AppendDecimal(Int128 value, int scale, ByteBuffer& out) {
  DigitBuffer buffer;
  const Text digits = DigitsOf(value, buffer);
  const size_t whole = std::max<int64_t>(std::ssize(digits) - std::max(scale, 0), 0);
  if (value < 0) out.AppendByte('-');
  out.Append(whole == 0 ? "0" : digits.substr(0, whole));
  if (scale <= 0) return AppendZeros(value == 0 ? 0 : -scale, out);
  out.AppendByte('.');
  AppendZeros(scale - (digits.size() - whole), out);
  out.Append(digits.substr(whole));
}

void AppendBigDecimal(Int128 value, int scale, ByteBuffer& out) {
  DigitBuffer buffer;
  const int after_first = static_cast<int>(DigitsOf(value, buffer).size()) - 1;
  const int exponent = after_first - scale;
  if (scale >= 0 && exponent >= -6) return AppendDecimal(value, scale, out);
  AppendDecimal(value, after_first, out);
  out.Append(exponent < 0 ? "E" : "E+");
  AppendInteger(exponent, out);
}

void AppendDouble(double value, ByteBuffer& out) { AppendFloating(value, out); }
void AppendFloat(float value, ByteBuffer& out) { AppendFloating(value, out); }

std::optional<int64_t> ParseDate(Text text, TimeSpelling spelling) {
  if (spelling != TimeSpelling::kLenient) {
    const std::optional<int64_t> days = TakeDate(text, spelling);
    return text.empty() ? days : std::nullopt;
  }
  text = text.substr(0, text.find(' '));
  int year = 0;
  int month = 1;
  int day = 1;
  const bool found = TakeNumber(text, 1, 4, year) &&
                     (!Skip(text, '-') || TakeNumber(text, 1, 2, month)) &&
                     (!Skip(text, '-') || TakeNumber(text, 1, 2, day));
  return found && text.empty() ? DaysOf(year, month, day) : std::nullopt;
}

std::optional<int64_t> ParseTime(Text text, TimeSpelling spelling) {
  const std::optional<int64_t> nanos =
      spelling == TimeSpelling::kLenient
          ? ParseNanosOfDay(text, 1, 1)
          : ParseNanosOfDay(text, 2, spelling == TimeSpelling::kIso ? 2 : 3);
  return nanos ? std::optional(*nanos / 1'000'000) : std::nullopt;
}

[[gnu::flatten]] std::optional<int64_t> ParseDateTime(Text text, const Type& type,
                                                      TimeSpelling spelling) {
  const bool lenient = spelling == TimeSpelling::kLenient;
  const bool iso = spelling == TimeSpelling::kIso;
  const std::optional<int64_t> days = TakeDate(text, spelling);
  std::optional<int64_t> nanos;
  if (Skip(text, iso ? 'T' : ' ')) {
    nanos = ParseNanosOfDay(text, lenient ? 1 : 2, iso ? 2 : 3);
  } else if (lenient && text.empty()) {
    nanos = 0;
  }
  if (!days || !nanos) return std::nullopt;
  *nanos -= *nanos % static_cast<int64_t>(kPowersOfTen[9 - type.precision()]);
  const int64_t per_ms = type.ticks_per_ms();
  int64_t ticks = 0;
  if (__builtin_mul_overflow(*days, kDayMs * per_ms, &ticks) ||
      __builtin_add_overflow(ticks, *nanos / (1'000'000 / per_ms), &ticks)) {
    return std::nullopt;
  }
  return ticks;
}

std::optional<TimestampParts> ParseCastTimestamp(Text text) {
  const std::optional<int64_t> days = TakeDate(text, TimeSpelling::kLenient);
  if (!days) return std::nullopt;
  TimestampParts time{.wall_ms = *days * kDayMs};
  if (text.empty()) return time;

  time.separator = text.front();
  if (!Skip(text, ' ') && !Skip(text, 'T')) return std::nullopt;
  if (const size_t at = text.find_first_of("Z+-"); at != Text::npos) {
    // FindZone would also take a name that starts with Z, such as Zulu.
    if (text[at] == 'Z' && at + 1 < text.size()) return std::nullopt;
    const std::optional<absl::TimeZone> zone = FindZone(text.substr(at));
    if (!zone) return std::nullopt;
    time.offset_seconds = zone->At(absl::UnixEpoch()).offset;
    text = utf8::Trimmed(text.substr(0, at));
  }
  // Only ISO 8601 may leave out the seconds.
  const std::optional<int64_t> nanos = ParseNanosOfDay(text, 1, time.separator == 'T' ? 2 : 3);
  if (!nanos) return std::nullopt;
  time.wall_ms += *nanos / 1'000'000;
  time.ns_in_ms = *nanos % 1'000'000;
  return time;
}

int FractionDigitsIn(Text text) {
  const size_t point = text.find('.', text.find(':'));
  if (point == Text::npos) return 0;
  text.remove_prefix(point + 1);
  return static_cast<int>(std::min<size_t>(TakeDigits(text).size(), 9));
}

void AppendDate(int64_t days, ByteBuffer& out) {
  const auto [year, month, day] = CivilDate::Of(days);
  if (year >= 0 && year <= 9999) [[likely]] {
    AppendDigits(year / 100, 2, out);
    return AppendThreePairs(year % 100, month, day, '-', out);
  }
  AppendInteger(year, out);
  for (const int64_t part : {month, day}) {
    out.AppendByte('-');
    AppendDigits(part, 2, out);
  }
}

void AppendTime(int64_t ms, int fraction_digits, ByteBuffer& out) {
  ms = FloorMod(ms, kDayMs);
  AppendClock(ms / 1000, ms % 1000 * 1'000'000, fraction_digits, out);
}

[[gnu::flatten]] void AppendDateTime(int64_t ticks, const Type& type, TimeSpelling spelling,
                                     int fraction_digits, ByteBuffer& out) {
  const int64_t per_second = type.ticks_per_ms() * 1000;
  const int64_t seconds = FloorDiv(ticks, per_second);
  AppendDate(FloorDiv(seconds, kDaySeconds), out);
  out.AppendByte(spelling == TimeSpelling::kIso ? 'T' : ' ');
  AppendClock(FloorMod(seconds, kDaySeconds),
              FloorMod(ticks, per_second) * (kSecondNanos / per_second), fraction_digits, out);
}

void AppendAsString(const Column& column, size_t row, const absl::TimeZone& zone, ByteBuffer& out) {
  ValueWriter(&zone, out).Write(column, row);
}

void AppendAsPrinted(const Column& column, size_t row, ByteBuffer& out) {
  ValueWriter(nullptr, out).Write(column, row);
}

}  // namespace weir
