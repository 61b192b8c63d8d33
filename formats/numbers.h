// Numbers as text. A "plain" number has an optional minus, digits with an optional point, and an
// optional exponent.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace weir::formats {

// The fast way to read most integers. Returns the length of the one that `text` starts with, or
// zero unless that is in JSON's grammar and has at most 18 digits.
inline size_t ScanShortInteger(std::string_view text, int64_t& value) {
  static constexpr std::array<uint64_t, 9> kScales = {
      1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  const size_t sign = !text.empty() && text.front() == '-' ? 1 : 0;
  size_t end = sign;
  uint64_t magnitude = 0;
  // Converts up to eight digits at once, by combining them in pairs, then fours, then all eight.
  size_t digits = 8;
  for (; digits == 8 && end + 8 <= text.size(); end += digits) {
    uint64_t word = LoadWord<uint64_t>(text.data() + end) ^ 0x3030303030303030;
    digits = std::countr_zero((word | (word + 0x7676767676767676)) & 0x8080808080808080) / 8;
    if (digits == 0) break;
    word <<= 64 - 8 * digits;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    magnitude = magnitude * kScales[digits] + static_cast<uint32_t>(word * 10'000 + (word >> 32));
  }
  for (; digits == 8 && end < text.size() && text[end] >= '0' && text[end] <= '9'; ++end) {
    magnitude = magnitude * 10 + (text[end] - '0');
  }
  if (end == sign || end - sign > 18 || (text[sign] == '0' && end - sign > 1)) return 0;
  value = static_cast<int64_t>(sign != 0 ? -magnitude : magnitude);
  return end;
}

// False unless all of `text` is such an integer.
inline bool ParseShortInteger(std::string_view text, int64_t& value) {
  return !text.empty() && ScanShortInteger(text, value) == text.size();
}

// Digits with an optional sign, if they fit in 64 bits.
std::optional<int64_t> ParseWhole(std::string_view text);

// True if `text` follows JSON's grammar for a number, however large it is.
bool IsJsonNumber(std::string_view text);

// The plain spelling of a number whose decimal mark is `decimal` and whose digits may be grouped in
// threes: "+1.234,5" and "1 234,5" are "1234.5". Absent if `text` is no such number.
std::optional<std::string> PlainNumber(std::string_view text, char decimal);

struct ScaledNumber {
  int64_t floor = 0;
  bool whole = true;
};

// A plain number times ten to the power of `shift`, worked out without rounding. Absent if that is
// beyond 64 bits.
std::optional<ScaledNumber> ScaleNumber(std::string_view plain, int shift);

}  // namespace weir::formats
