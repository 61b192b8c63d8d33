#include "common/time/duration.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/time/calendar.h"

namespace weir {
namespace {

struct Unit {
  int64_t ms;
  std::array<std::string_view, 5> names;  // The first is the one that we write.
};

constexpr double kLongestMs = 3'652'425.0 * kDayMs;
constexpr std::array<Unit, 5> kUnits = {{
    {kDayMs, {"d", "day", "days"}},
    {3'600'000, {"h", "hr", "hrs", "hour", "hours"}},
    {60'000, {"m", "min", "mins", "minute", "minutes"}},
    {1000, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "milli", "millis", "millisecond", "milliseconds"}},
}};

// Removes and returns the characters that `text` starts with while they pass `test`.
std::string_view TakeWhile(std::string_view& text, bool (*test)(unsigned char)) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

void SkipSpaces(std::string_view& text) {
  TakeWhile(text, [](unsigned char c) { return c == ' '; });
}

// Removes one number and its unit from the start of `text`.
absl::StatusOr<double> TakeTerm(std::string_view& text) {
  const std::string_view digits =
      TakeWhile(text, [](unsigned char c) { return absl::ascii_isdigit(c) || c == '.'; });
  SkipSpaces(text);
  std::string name(TakeWhile(text, absl::ascii_isalpha));
  SkipSpaces(text);

  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) {
    return Invalid("write a number and a unit, as in 250ms, 5s, 5m, 1h or 1d");
  }
  if (name.empty()) return Invalid("it needs a unit: ms, s, m, h or d");
  if (name == "M") return Invalid("write m for minutes; months have no fixed length");
  absl::AsciiStrToLower(&name);
  for (const Unit& unit : kUnits) {
    if (std::ranges::count(unit.names, name) > 0) return number * static_cast<double>(unit.ms);
  }
  return Invalid("the unit '{}' is none of ms, s, m, h and d", Excerpt(name));
}

absl::StatusOr<int64_t> Parse(std::string_view text) {
  SkipSpaces(text);
  if (text == "0") return 0;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  double ms = 0;
  do {
    WEIR_ASSIGN_OR_RETURN(const double term, TakeTerm(text));
    ms += term;
  } while (!text.empty());
  if (ms > kLongestMs) return Invalid("it is longer than 10,000 years");
  // The margin allows for rounding in values such as 1.1s.
  if (std::abs(ms - std::round(ms)) > ms * 1e-15) return Invalid("it is finer than a millisecond");
  return std::llround(negative ? -ms : ms);
}

}  // namespace

absl::StatusOr<int64_t> ParseDuration(std::string_view text) {
  const absl::StatusOr<int64_t> ms = Parse(text);
  if (ms.ok()) return *ms;
  return Annotate(ms.status(), fmt::format("'{}' is not a duration", Excerpt(text)));
}

std::string FormatDuration(int64_t ms) {
  if (ms == 0) return "0s";
  uint64_t rest = ms < 0 ? -static_cast<uint64_t>(ms) : ms;
  std::string text;
  for (const Unit& unit : kUnits) {
    const uint64_t count = rest / unit.ms;
    rest %= unit.ms;
    if (count > 0) text += fmt::format("{}{}{}", text.empty() ? "" : " ", count, unit.names[0]);
  }
  return ms < 0 ? "-" + text : text;
}

}  // namespace weir
