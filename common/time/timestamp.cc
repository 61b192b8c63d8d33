#include "common/time/timestamp.h"

#include <array>
#include <chrono>
#include <utility>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/time/clock.h"
#include "common/time/zone.h"

namespace weir {
namespace {

constexpr std::array<std::string_view, 4> kOrdinalEndings = {"st", "nd", "rd", "th"};
constexpr std::array<std::string_view, 4> kNamesOfUtc = {"z", "ut", "utc", "gmt"};

// A timestamp as it is spelled, not yet checked against the calendar.
struct WrittenTime {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int nanosecond = 0;
  std::optional<int> offset_seconds;

  // Set if the date is all numbers with the year last, so that `day` and `month` may be swapped.
  char open_order_separator = 0;
  bool short_year = false;
};

// The fast way to read what machines write: 2026-01-31T10:00:00, with a T or a space, and perhaps
// milliseconds and a Z.
std::optional<WrittenTime> ReadFixedLayout(std::string_view text) {
  WrittenTime written;
  if (text.ends_with('Z')) {
    written.offset_seconds = 0;
    text.remove_suffix(1);
  }
  const bool has_fraction = text.size() == 23 && text[19] == '.';
  if ((text.size() != 19 && !has_fraction) || text[4] != '-' || text[7] != '-' ||
      (text[10] != 'T' && text[10] != ' ') || text[13] != ':' || text[16] != ':') {
    return std::nullopt;
  }
  bool all_digits = true;
  const auto digit = [&](size_t at) {
    all_digits &= absl::ascii_isdigit(text[at]);
    return text[at] - '0';
  };
  const auto pair = [&](size_t at) { return digit(at) * 10 + digit(at + 1); };
  written.year = pair(0) * 100 + pair(2);
  written.month = pair(5);
  written.day = pair(8);
  written.hour = pair(11);
  written.minute = pair(14);
  written.second = pair(17);
  if (has_fraction) written.nanosecond = (pair(20) * 10 + digit(22)) % 1000 * 1'000'000;
  return all_digits ? std::optional(written) : std::nullopt;
}

// Reads the parts of a timestamp from left to right. Each method returns whether it found its part.
class SpellingReader {
 public:
  explicit SpellingReader(std::string_view text) : rest_(text) {}

  std::optional<WrittenTime> Read() {
    if (!Date()) return std::nullopt;
    if (!rest_.empty() && !(TimeSeparator() && Time() && Zone())) return std::nullopt;
    if (year_comes_last_ && !(SkipAny(" ") && Digits(4, 4, result_.year))) return std::nullopt;
    if (!rest_.empty()) return std::nullopt;
    return result_;
  }

 private:
  bool AtDigit() const { return !rest_.empty() && absl::ascii_isdigit(rest_.front()); }

  bool Skip(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipAny(std::string_view set) {
    const size_t count = std::min(rest_.find_first_not_of(set), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  size_t CountDigits() const {
    size_t count = 0;
    while (count < rest_.size() && absl::ascii_isdigit(rest_[count])) ++count;
    return count;
  }

  bool Digits(int least, int most, int& number) {
    int count = 0;
    int value = 0;
    for (; count < most && AtDigit(); ++count, rest_.remove_prefix(1)) {
      value = value * 10 + (rest_.front() - '0');
    }
    number = value;
    return count >= least;
  }

  // Takes one of `words`, in any case, whole or cut to three letters or more. Returns its index.
  std::optional<int> Word(std::span<const std::string_view> words) {
    size_t length = 0;
    while (length < rest_.size() && absl::ascii_isalpha(rest_[length])) ++length;
    if (length == 0) return std::nullopt;
    const auto same = [](char given, char known) {
      return absl::ascii_tolower(given) == absl::ascii_tolower(known);
    };
    for (size_t i = 0; i < words.size(); ++i) {
      if (length >= std::min<size_t>(3, words[i].size()) &&
          std::ranges::equal(rest_.substr(0, length), words[i].substr(0, length), same)) {
        rest_.remove_prefix(length);
        return static_cast<int>(i);
      }
    }
    return std::nullopt;
  }

  bool MonthName() {
    const std::optional<int> month = Word(kMonthNames);
    if (month) result_.month = *month + 1;
    return month.has_value();
  }

  bool Year() {
    result_.short_year = CountDigits() == 2;
    if (!result_.short_year) return Digits(4, 4, result_.year);
    Digits(2, 2, result_.year);
    result_.year += result_.year < 69 ? 2000 : 1900;  // As POSIX has it.
    return true;
  }

  bool Date() {
    if (Word(kDayNames)) SkipAny(",. ");
    switch (CountDigits()) {
      case 0:
        return DateFromMonthName();
      case 4:
        return DateFromYear();
      case 8:
        return Digits(4, 4, result_.year) && Digits(2, 2, result_.month) &&
               Digits(2, 2, result_.day) && rest_.starts_with('T');
      default:
        return DateFromSmallNumber();
    }
  }

  bool DateFromYear() {
    const auto separator = [&] { return Skip('-') || Skip('/') || Skip('.'); };
    return Digits(4, 4, result_.year) && separator() &&
           (Digits(1, 2, result_.month) || MonthName()) && separator() && Digits(1, 2, result_.day);
  }

  bool DateFromMonthName() {
    if (!(MonthName() && SkipAny(" .-/") && Digits(1, 2, result_.day))) return false;
    Word(kOrdinalEndings);
    year_comes_last_ = rest_.size() > 3 && rest_[3] == ':';
    return year_comes_last_ || (SkipAny(" ,-/") && Year());
  }

  bool DateFromSmallNumber() {
    Digits(1, 2, result_.day);
    Word(kOrdinalEndings);
    const char separator = rest_.empty() ? '\0' : rest_.front();
    if (!SkipAny(" .-/")) return false;
    if (MonthName()) return SkipAny(" ,.-/") && Year();
    result_.open_order_separator = separator;
    if (!(Digits(1, 2, result_.month) && Skip(separator))) return false;
    SkipAny(" ");
    return Year();
  }

  bool TimeSeparator() {
    if (Skip('T') || Skip('t') || Skip(':')) return true;
    if (!SkipAny(", ")) return false;
    if (rest_.starts_with("at ")) rest_.remove_prefix(3);
    return true;
  }

  bool Time() {
    const bool compact = CountDigits() > 2;
    const auto next_part = [&] { return compact ? AtDigit() : Skip(':'); };
    if (!Digits(1, 2, result_.hour)) return false;
    const bool has_minute = next_part();
    if (has_minute && !Digits(2, 2, result_.minute)) return false;
    if (has_minute && next_part() && !(Digits(2, 2, result_.second) && Fraction())) return false;

    const std::string_view before_space = rest_;
    Skip(' ');
    if (rest_.starts_with("\u202f")) rest_.remove_prefix(3);  // The narrow space of ICU and Java.
    const std::optional<int> half = Word(kHalvesOfDay);
    if (!half) {
      rest_ = before_space;
      return has_minute;
    }
    if (result_.hour < 1 || result_.hour > 12) return false;
    result_.hour = result_.hour % 12 + 12 * *half;
    return true;
  }

  bool Fraction() {
    if (!Skip('.') && !Skip(',')) return true;
    const size_t count = CountDigits();
    for (size_t i = 0; i < 9; ++i) {
      result_.nanosecond = result_.nanosecond * 10 + (i < count ? rest_[i] - '0' : 0);
    }
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool Zone() {
    const std::string_view before_space = rest_;
    Skip(' ');
    if (Word(kNamesOfUtc)) result_.offset_seconds = 0;
    if ((rest_.starts_with('+') || rest_.starts_with('-')) && !Offset()) return false;
    if (!result_.offset_seconds) {
      rest_ = before_space;
      return true;
    }
    // After an offset, Java's "[Europe/Berlin]" and JavaScript's " (Central ...)" add nothing.
    if ((rest_.starts_with('[') && rest_.ends_with(']')) ||
        (rest_.starts_with(" (") && rest_.ends_with(')'))) {
      rest_ = {};
    }
    return true;
  }

  bool Offset() {
    const int sign = rest_.front() == '-' ? -1 : 1;
    rest_.remove_prefix(1);
    int hours = 0;
    int minutes = 0;
    if (!Digits(1, 2, hours)) return false;
    if ((Skip(':') || AtDigit()) && !Digits(2, 2, minutes)) return false;
    result_.offset_seconds = sign * (hours * 3600 + minutes * 60);
    return hours <= 18 && minutes < 60;
  }

  std::string_view rest_;
  WrittenTime result_;
  bool year_comes_last_ = false;  // After the time, as the date command writes it.
};

// Swaps `day` and `month` if need be. Returns false if the order is ambiguous.
bool ResolveDateOrder(DateOrder order, WrittenTime& written) {
  if (order == DateOrder::kUnknown) {
    // With a short year, even 13/04/26 could be a day in 2013. No country writes month.day.year.
    const bool dotted = written.open_order_separator == '.';
    const bool either = written.day <= 12 && written.month <= 12 && written.day != written.month;
    if (!dotted && (either || written.short_year)) return false;
    order = written.month > 12 ? DateOrder::kMonthFirst : DateOrder::kDayFirst;
  }
  if (order == DateOrder::kMonthFirst) std::swap(written.day, written.month);
  return true;
}

std::optional<TimestampParts> ToParts(const WrittenTime& written) {
  const std::chrono::year_month_day date(std::chrono::year(written.year),
                                         std::chrono::month(written.month),
                                         std::chrono::day(written.day));
  const int64_t second_of_day = written.hour * 3600 + written.minute * 60 + written.second;
  // 24:00:00 and leap seconds are accepted, and read as the next day or minute.
  if (!date.ok() || written.minute > 59 || written.second > 60 || second_of_day > kDaySeconds) {
    return std::nullopt;
  }
  const int64_t seconds =
      std::chrono::sys_days(date).time_since_epoch().count() * kDaySeconds + second_of_day;
  return TimestampParts{seconds * 1000 + written.nanosecond / 1'000'000,
                        written.nanosecond % 1'000'000, written.offset_seconds};
}

void WriteDigits(uint32_t value, int count, char* out) {
  for (int i = count - 1; i >= 0; --i, value /= 10) out[i] = static_cast<char>('0' + value % 10);
}

}  // namespace

void AppendTimestamp(int64_t time_ms, ByteBuffer& out) {
  if (time_ms < kEarliestTimestamp || time_ms > kLatestTimestamp) [[unlikely]] {
    out.Append(absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time_ms),
                                absl::UTCTimeZone()));
    return;
  }
  const auto of_day = static_cast<uint32_t>(FloorMod(time_ms, kDayMs));
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days((time_ms - of_day) / kDayMs))};
  constexpr std::string_view kPattern = "0000-00-00T00:00:00.000Z";
  char* const text = out.Extend(kPattern.size());
  kPattern.copy(text, kPattern.size());
  WriteDigits(static_cast<int>(date.year()), 4, text);
  WriteDigits(static_cast<unsigned>(date.month()), 2, text + 5);
  WriteDigits(static_cast<unsigned>(date.day()), 2, text + 8);
  WriteDigits(of_day / 3'600'000, 2, text + 11);
  WriteDigits(of_day / 60'000 % 60, 2, text + 14);
  WriteDigits(of_day / 1000 % 60, 2, text + 17);
  WriteDigits(of_day % 1000, 3, text + 20);
}

std::string FormatTimestamp(int64_t time_ms) {
  ByteBuffer text;
  AppendTimestamp(time_ms, text);
  return std::string(text.view());
}

int64_t TimestampParts::InstantMs(const absl::TimeZone& zone) const {
  if (offset_seconds) return wall_ms - int64_t{*offset_seconds} * 1000;
  return zone == absl::UTCTimeZone() ? wall_ms : FromWallClock(wall_ms, zone);
}

WallTime TimestampParts::LocalTimeIn(const absl::TimeZone& zone) const {
  return {offset_seconds ? ToWallClock(InstantMs(zone), zone) : wall_ms, ns_in_ms};
}

absl::StatusOr<int64_t> ParseTimestamp(std::string_view text, const TimestampDefaults& defaults) {
  WEIR_ASSIGN_OR_RETURN(const TimestampParts parts, ReadTimestamp(text, defaults.date_order));
  return parts.InstantMs(defaults.zone);
}

absl::StatusOr<TimestampParts> ReadTimestamp(std::string_view text, DateOrder date_order) {
  std::optional<WrittenTime> written = ReadFixedLayout(text);
  if (!written) written = SpellingReader(text).Read();
  if (!written) {
    return Invalid("'{}' is not a timestamp such as 2026-01-31T10:00:00+01:00", Excerpt(text));
  }
  const bool open_order = written->open_order_separator != 0;
  if (open_order && !ResolveDateOrder(date_order, *written)) {
    return Invalid(
        "'{}' is ambiguous, because the day or the month could come first; set `date_order` to "
        "day_first or month_first",
        Excerpt(text));
  }
  if (const std::optional<TimestampParts> parts = ToParts(*written)) return *parts;
  if (open_order && date_order != DateOrder::kUnknown) {
    return Invalid("'{}' is not on the calendar when `date_order` is {}", Excerpt(text),
                   date_order == DateOrder::kDayFirst ? "day_first" : "month_first");
  }
  return Invalid("'{}' is not on the calendar", Excerpt(text));
}

}  // namespace weir
