#include "formats/numbers.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include <absl/strings/ascii.h>

namespace weir::formats {
namespace {

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && absl::ascii_isdigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// Reads `text` as an exponent such as "e-5", capped so that it cannot overflow. Zero for no text.
std::optional<int> Exponent(std::string_view text) {
  if (text.empty()) return 0;
  if (!Take(text, "e") && !Take(text, "E")) return std::nullopt;
  const bool negative = Take(text, "-");
  if (!negative) Take(text, "+");
  const std::string_view digits = TakeDigits(text);
  if (digits.empty() || !text.empty()) return std::nullopt;
  int exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), 100'000'000);
  return negative ? -exponent : exponent;
}

// Takes the thousands groups that follow the digits `first`, and appends their digits to `plain`.
bool TakeGroups(std::string_view& text, std::string_view first, char decimal, std::string& plain) {
  const std::array<std::string_view, 6> separators = {
      decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  for (const std::string_view separator : separators) {
    if (!text.starts_with(separator)) continue;
    if (first.empty() || first.size() > 3 || first.front() == '0') return false;
    while (Take(text, separator)) {
      const std::string_view group = TakeDigits(text);
      if (group.size() != 3) return false;
      plain += group;
    }
    break;
  }
  return true;
}

}  // namespace

std::optional<int64_t> ParseWhole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool sound = error == std::errc() && end == text.data() + text.size();
  return sound ? std::optional(value) : std::nullopt;
}

bool IsJsonNumber(std::string_view text) {
  Take(text, "-");
  const std::string_view whole = TakeDigits(text);
  if (whole.empty() || (whole.size() > 1 && whole.front() == '0')) return false;
  if (Take(text, ".") && TakeDigits(text).empty()) return false;
  return Exponent(text).has_value();
}

std::optional<std::string> PlainNumber(std::string_view text, char decimal) {
  std::string plain;
  if (Take(text, "-") || Take(text, "\u2212")) {
    plain = "-";
  } else {
    Take(text, "+");
  }
  const std::string_view whole = TakeDigits(text);
  plain += whole;
  if (!TakeGroups(text, whole, decimal, plain)) return std::nullopt;
  const std::string_view fraction = Take(text, {&decimal, 1}) ? TakeDigits(text) : "";
  if ((whole.empty() && fraction.empty()) || !Exponent(text)) return std::nullopt;
  if (!fraction.empty()) plain.append(".").append(fraction);
  return plain.append(text);
}

std::optional<ScaledNumber> ScaleNumber(std::string_view plain, int shift) {
  const bool negative = Take(plain, "-");
  const std::string_view whole = TakeDigits(plain);
  const std::string_view fraction = Take(plain, ".") ? TakeDigits(plain) : "";
  const int64_t digits = std::ssize(whole) + std::ssize(fraction);
  const int64_t point = std::ssize(whole) + Exponent(plain).value_or(0) + shift;

  constexpr __int128 kBeyond = __int128{1} << 64;
  __int128 magnitude = 0;
  bool is_whole = true;
  for (int64_t i = 0; i < digits && magnitude < kBeyond; ++i) {
    const int digit = (i < std::ssize(whole) ? whole[i] : fraction[i - whole.size()]) - '0';
    if (i < point) {
      magnitude = magnitude * 10 + digit;
    } else if (digit != 0) {
      is_whole = false;
    }
  }
  for (int64_t i = digits; i < point && magnitude != 0 && magnitude < kBeyond; ++i) magnitude *= 10;

  const __int128 floor = negative ? -magnitude - (is_whole ? 0 : 1) : magnitude;
  if (floor < std::numeric_limits<int64_t>::min() || floor > std::numeric_limits<int64_t>::max()) {
    return std::nullopt;
  }
  return ScaledNumber{static_cast<int64_t>(floor), is_whole};
}

}  // namespace weir::formats
