#include "common/time/date_pattern.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/time/calendar.h"

namespace weir {
namespace {

using Text = std::string_view;

constexpr size_t kMaxPatternBytes = 1000;

bool OneOf(char letter, Text letters) { return letters.find(letter) != Text::npos; }

// From 0 on Sunday.
int64_t WeekdayOf(int64_t days) { return FloorMod(days + 4, 7); }

void AppendPadded(int64_t number, int width, ByteBuffer& out) {
  if (number < 0) out.AppendByte('-');
  std::array<char, 20> buffer;
  const Text digits(buffer.data(),
                    std::to_chars(buffer.begin(), buffer.end(), std::abs(number)).ptr);
  for (auto size = std::ssize(digits); size < width; ++size) out.AppendByte('0');
  out.Append(digits);
}

void AppendOffset(char letter, int count, int seconds, ByteBuffer& out) {
  const bool colon = letter == 'Z' ? count == 5 : count == 3 || count == 5;
  if (seconds == 0 && (letter == 'X' || (letter == 'Z' && colon))) return out.AppendByte('Z');
  const int minutes = std::abs(seconds) / 60;
  out.AppendByte(seconds < 0 ? '-' : '+');
  AppendPadded(minutes / 60, 2, out);
  if (letter != 'Z' && count == 1 && minutes % 60 == 0) return;
  if (colon) out.AppendByte(':');
  AppendPadded(minutes % 60, 2, out);
}

// As in the United States, a week begins on Sunday, and belongs to the year of its Saturday.
int64_t NumberOf(char letter, const PatternTime& time, int64_t days, const CivilDate& date) {
  const int64_t second = time.seconds - days * kDaySeconds;
  const int64_t hour = second / 3600;
  const auto saturday = [&] { return days + 6 - WeekdayOf(days); };
  switch (letter) {
    case 'Y':
      return CivilDate::Of(saturday()).year;
    case 'w':
      return (saturday() - CivilDate{CivilDate::Of(saturday()).year}.Days()) / 7 + 1;
    case 'W':
      return (date.day + 5 - WeekdayOf(days)) / 7 + 1;
    case 'Q':
      return (date.month + 2) / 3;
    case 'M':
      return date.month;
    case 'D':
      return days - CivilDate{date.year}.Days() + 1;
    case 'd':
      return date.day;
    case 'e':
      return WeekdayOf(days) + 1;
    case 'u':
      return (WeekdayOf(days) + 6) % 7 + 1;
    case 'H':
      return hour;
    case 'k':
      return (hour + 23) % 24 + 1;
    case 'K':
      return hour % 12;
    case 'h':
      return (hour + 11) % 12 + 1;
    case 'm':
      return second / 60 % 60;
    case 's':
      return second % 60;
    case 'n':
      return time.nanos;
    default:
      return date.year;
  }
}

}  // namespace

// Reads one text. Each method returns whether it found its part.
class DatePattern::Reader {
 public:
  Reader(const DatePattern& pattern, Text text)
      : pattern_(&pattern), strict_(pattern.style_ == Style::kFormatter), rest_(text) {}

  std::optional<TimestampParts> Read() {
    if (!Items(pattern_->items_) || (strict_ && !rest_.empty())) return std::nullopt;
    if (has_hour_ && !Ending()) return std::nullopt;
    if (!clock_hour_ && half_ && hour_ <= 12) clock_hour_ = hour_;
    if (half_ == 0 && hour_ > 12) return std::nullopt;
    if (clock_hour_ && half_ && *clock_hour_ > 12) return std::nullopt;
    // Without AM or PM, an hour of the 12-hour clock is taken as it is written.
    if (clock_hour_) hour_ = half_ ? *clock_hour_ % 12 + 12 * *half_ : *clock_hour_;
    if (!Exists()) return std::nullopt;
    const int64_t seconds = date_.Days() * kDaySeconds + hour_ * 3600 + minute_ * 60 + second_;
    return TimestampParts{seconds * 1000 + nanos_ / 1'000'000, nanos_ % 1'000'000, offset_seconds_};
  }

 private:
  // In the simple style, text may continue after the pattern. An AM, a PM or an offset there still
  // applies. Returns false for a zone's abbreviation, since those are ambiguous.
  bool Ending() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789:.,"), rest_.size()));
    Skip(" ");
    const auto is_word = [&](size_t size) {
      return rest_.size() >= size && (rest_.size() == size || !absl::ascii_isalpha(rest_[size]));
    };
    if (!half_ && is_word(2)) half_ = Name(kHalvesOfDay, 1);
    Skip(" ");
    if (offset_seconds_) return true;
    if (Reader attempt = *this; attempt.Offset() && attempt.EndsWord()) {
      *this = attempt;
      return true;
    }
    const size_t capitals =
        std::min(rest_.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), rest_.size());
    return capitals < 3 || !is_word(capitals) || rest_[capitals - 1] != 'T';
  }

  bool EndsWord() const { return rest_.empty() || !absl::ascii_isalnum(rest_[0]); }

  // As in ISO 8601, 24:00:00 is the end of the day.
  bool Exists() const {
    const int64_t most_days = ordinal_
                                  ? CivilDate{date_.year + 1}.Days() - CivilDate{date_.year}.Days()
                                  : date_.DaysInMonth();
    return date_.month >= 1 && date_.month <= 12 && date_.day >= 1 && date_.day <= most_days &&
           minute_ <= 59 && second_ <= 59 &&
           (hour_ < 24 || (hour_ == 24 && minute_ + second_ + nanos_ == 0));
  }

  bool Items(std::span<const Item> items) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i].letter != '[') {
        if (!One(items[i], items.subspan(i + 1))) return false;
        continue;
      }
      const std::span<const Item> optional = items.subspan(i + 1, items[i].count);
      if (Reader attempt = *this; attempt.Items(optional)) *this = attempt;
      i += optional.size();
    }
    return true;
  }

  bool One(const Item& item, std::span<const Item> later) {
    if (item.letter == 0) return Skip(item.text);
    if (IsNumber(item)) return Number(item, later);
    if (OneOf(item.letter, "XxZz")) return Offset();
    const std::optional<int> index = item.letter == 'M'   ? Name(kMonthNames, item.count)
                                     : item.letter == 'a' ? Name(kHalvesOfDay, item.count)
                                                          : Name(kDayNames, item.count);
    if (index && item.letter == 'M') date_.month = *index + 1;
    if (item.letter == 'a') half_ = index;
    return index.has_value();
  }

  bool Skip(Text expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  std::optional<int> Name(std::span<const Text> names, int count) {
    const auto same = [&](char a, char b) {
      return strict_ ? a == b : absl::ascii_tolower(a) == absl::ascii_tolower(b);
    };
    for (const bool full : {true, false}) {
      if (strict_ && full != (count >= 4)) continue;
      for (size_t i = 0; i < names.size(); ++i) {
        const Text name = full ? names[i] : names[i].substr(0, 3);
        if (!std::ranges::equal(rest_.substr(0, name.size()), name, same)) continue;
        rest_.remove_prefix(name.size());
        return static_cast<int>(i);
      }
    }
    return std::nullopt;
  }

  // Returns how many digits it took.
  int Digits(int most, int64_t& number) {
    int count = 0;
    for (number = 0; count < most && !rest_.empty() && absl::ascii_isdigit(rest_[0]); ++count) {
      number = number * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return count;
  }

  bool Number(const Item& item, std::span<const Item> later) {
    constexpr int kMaxDigits = 9;
    while (!strict_ && Skip(" ")) continue;
    const bool abutted = !later.empty() && IsNumber(later[0]);
    const bool fixed = strict_ ? item.count > 1 || item.letter == 'S' : abutted;
    int64_t number = 0;
    const int digits = Digits(fixed ? std::min(item.count, kMaxDigits) : kMaxDigits, number);
    if (digits < (strict_ ? item.count : 1)) return false;
    has_hour_ = has_hour_ || OneOf(item.letter, "HkKh");
    switch (item.letter) {
      case 'y':
        date_.year = number;
        if (digits == 2 && item.count <= 2) date_.year += strict_ || number < 46 ? 2000 : 1900;
        return date_.year <= 9999;
      case 'M':
        date_.month = number;
        break;
      case 'D':
      case 'd':
        date_.day = number;
        ordinal_ = item.letter == 'D';
        break;
      case 'H':
      case 'k':
        hour_ = item.letter == 'k' && number == 24 ? 0 : number;
        break;
      case 'K':
      case 'h':
        clock_hour_ = number;
        return !strict_ || number <= 12;
      case 'm':
        minute_ = number;
        break;
      case 's':
        second_ = number;
        break;
      default:
        nanos_ = number;
        for (int i = digits; item.letter == 'S' && i < 9; ++i) nanos_ *= 10;
    }
    return true;
  }

  bool Offset() {
    offset_seconds_ = 0;
    const bool named = Skip("Z") || Skip("GMT") || Skip("UTC");
    const int sign = rest_.starts_with('-') ? -1 : 1;
    if (!Skip("+") && !Skip("-")) return named;
    int64_t hours = 0;
    int64_t minutes = 0;
    if (Digits(2, hours) == 0) return false;
    Skip(":");
    Digits(2, minutes);
    offset_seconds_ = sign * (hours * 3600 + minutes * 60);
    return hours <= 18 && minutes <= 59;
  }

  const DatePattern* pattern_;
  bool strict_;
  Text rest_;
  CivilDate date_;
  bool ordinal_ = false;  // The day counts from the start of the year.
  bool has_hour_ = false;
  int64_t hour_ = 0;
  int64_t minute_ = 0;
  int64_t second_ = 0;
  std::optional<int64_t> clock_hour_;
  std::optional<int> half_;
  int64_t nanos_ = 0;
  std::optional<int> offset_seconds_;
};

absl::StatusOr<DatePattern> DatePattern::Compile(Text pattern, Style style) {
  if (pattern.size() > kMaxPatternBytes) {
    return Invalid("a date's pattern has at most {} bytes", kMaxPatternBytes);
  }
  const bool simple = style == Style::kSimple;
  DatePattern compiled;
  compiled.style_ = style;
  std::vector<Item>& items = compiled.items_;
  std::vector<size_t> open;
  const auto close = [&] {
    items[open.back()].count = static_cast<int>(items.size() - open.back() - 1);
    open.pop_back();
  };
  bool quoted = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    char c = pattern[at];
    if (c == '\'' && pattern.substr(at, 2) != "''") {
      quoted = !quoted;
    } else if (!quoted && !simple && c == '[') {
      open.push_back(items.size());
      items.push_back({c});
    } else if (!quoted && c == ']' && !open.empty()) {
      close();
    } else if (quoted || !absl::ascii_isalpha(c)) {
      items.push_back({.text = std::string(1, c)});
      if (c == '\'') ++at;
    } else if (OneOf(c, simple ? "yYuMLwWDdEaHkKhmsSXZz" : "yYuMLQqwWDdEeaHkKhmsSnXxZz")) {
      const size_t count = std::min(pattern.find_first_not_of(c, at), pattern.size()) - at;
      at += count - 1;
      if (c == 'L' || c == 'q' || (c == 'u' && !simple)) c = c == 'L' ? 'M' : c == 'q' ? 'Q' : 'y';
      items.push_back({c, static_cast<int>(count)});
    } else {
      return Invalid("the letter {} is not supported in the pattern '{}'; put fixed text in quotes",
                     c, Excerpt(pattern));
    }
  }
  if (quoted) return Invalid("a quote is not closed in the pattern '{}'", Excerpt(pattern));
  while (!open.empty()) close();
  return compiled;
}

absl::Status DatePattern::CheckReadable() const {
  for (const Item& item : items_) {
    if (!OneOf(item.letter, "YwWQeu")) continue;
    return Invalid("the pattern letter {} is not supported for reading{}", item.letter,
                   item.letter == 'Y' ? "; it is the year of a week, and y is the calendar's" : "");
  }
  return absl::OkStatus();
}

bool DatePattern::IsNumber(const Item& item) {
  return OneOf(item.letter, "yYuwWDdHkKhmsSn") || (OneOf(item.letter, "MQe") && item.count < 3);
}

void DatePattern::Format(const PatternTime& time, ByteBuffer& out) const {
  const int64_t days = FloorDiv(time.seconds, kDaySeconds);
  const CivilDate date = CivilDate::Of(days);
  const bool simple = style_ == Style::kSimple;
  for (const Item& item : items_) {
    const auto& [letter, count, text] = item;
    if (letter == 0 || letter == '[') {
      out.Append(text);
    } else if (letter == 'S') {
      const size_t start = out.size();
      AppendPadded(time.nanos, 9, out);
      out.Truncate(start + count);
    } else if (IsNumber(item)) {
      const int64_t number = NumberOf(letter, time, days, date);
      AppendPadded(count == 2 && OneOf(letter, "yY") ? number % 100 : number, count, out);
    } else if (letter == 'Q') {
      out.AppendByte('Q');
      AppendPadded(NumberOf(letter, time, days, date), 1, out);
    } else if (letter == 'a') {
      out.Append(kHalvesOfDay[NumberOf('H', time, days, date) / 12]);
    } else if (letter == 'z') {
      out.Append(time.zone_name);
    } else if (OneOf(letter, "XxZ")) {
      AppendOffset(letter, count, time.offset_seconds.value_or(0), out);
    } else {
      const Text name = letter == 'M' ? kMonthNames[date.month - 1] : kDayNames[WeekdayOf(days)];
      out.Append(name.substr(0, count < 4 ? 3 : count == 5 && !simple ? 1 : Text::npos));
    }
  }
}

std::optional<TimestampParts> DatePattern::Parse(Text text) const {
  return Reader(*this, text).Read();
}

}  // namespace weir
