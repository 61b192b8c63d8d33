// UTF-8 by code points, which is how SQL counts characters. Every function accepts invalid bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"

namespace weir::utf8 {

inline bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

inline int32_t Length(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t count = 0;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const auto word = LoadWord<uint64_t>(text.data());
    count += ((~word >> 7 | word >> 6) & kOnes) * kOnes >> 56;
  }
  return static_cast<int32_t>(count + std::ranges::count_if(text, StartsCharacter));
}

// The first `count` characters, or all if there are fewer.
inline std::string_view Left(std::string_view text, int64_t count) {
  count = std::max<int64_t>(count, 0);
  size_t end = 0;
  for (; end < text.size(); ++end) {
    if (StartsCharacter(text[end]) && count-- <= 0) break;
  }
  return text.substr(0, end);
}

inline std::string_view Skip(std::string_view text, int64_t count) {
  return text.substr(Left(text, count).size());
}

// Removes the first character of `text`, and returns it.
inline std::string_view Take(std::string_view& text) {
  const std::string_view first = Left(text, 1);
  text.remove_prefix(first.size());
  return first;
}

inline constexpr char32_t kReplacement = 0xfffd;

// Removes the first character of `text`, which is not empty. Gives kReplacement for a bad byte.
inline char32_t TakeCode(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return kReplacement;
  const int more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  char32_t code = lead & (0x3f >> more);
  for (int i = 0; i < more; ++i, text.remove_prefix(1)) {
    if (text.empty() || StartsCharacter(text.front())) return kReplacement;
    code = code << 6 | (text.front() & 0x3f);
  }
  const bool overlong = more > 1 && code < (more == 2 ? 0x800U : 0x10000U);
  return overlong || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? kReplacement : code;
}

inline void AppendCode(char32_t code, ByteBuffer& out) {
  if (code < 0x80) return out.AppendByte(code);
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out.AppendByte(0xff80 >> more | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) out.AppendByte(0x80 | (code >> 6 * i & 0x3f));
}

void ForEachUtf16Unit(char32_t code, auto function) {
  if (code > 0xffff) function(0xd7c0 + (code >> 10));
  function(code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
}

// Appends `bytes`, with kReplacement in place of each invalid sequence.
inline void AppendReplacingInvalid(std::string_view bytes, ByteBuffer& out) {
  while (!bytes.empty()) AppendCode(TakeCode(bytes), out);
}

// Without the spaces and control characters at its ends, as Java trims.
inline std::string_view Trimmed(std::string_view text) {
  const auto blank = [](char byte) { return static_cast<uint8_t>(byte) <= ' '; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace weir::utf8
