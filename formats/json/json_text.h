// Scanning JSON's strings, sixteen bytes at a time.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"

namespace weir::formats {

// The compiler turns work on these into instructions that every processor of its target has.
using SixteenBytes = uint8_t __attribute__((vector_size(16)));

// A bit for each byte that is not printable ASCII, or is a quote or a backslash.
inline uint32_t MarkJsonSpecials(SixteenBytes bytes) {
  using Signed = char __attribute__((vector_size(16)));
  using Small = int8_t __attribute__((vector_size(16)));
  const auto marks = std::bit_cast<Signed>((std::bit_cast<Small>(bytes + 1) <= ' ') |
                                           (bytes == '"') | (bytes == '\\'));
#ifdef __SSE2__
  return __builtin_ia32_pmovmskb128(marks);
#else
  const auto gather = [](uint64_t half) {
    return static_cast<uint32_t>((half & 0x8040201008040201) * 0x0101010101010101 >> 56);
  };
  const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(marks);
  return gather(low) | gather(high) << 8;
#endif
}

// How many bytes at the start of `text` are not special. Those stand for themselves in a string,
// whether it is read or written.
inline size_t PlainJsonLength(std::string_view text) {
  size_t at = 0;
  for (; at + 16 <= text.size(); at += 16) {
    const uint32_t marks = MarkJsonSpecials(LoadWord<SixteenBytes>(text.data() + at));
    if (marks != 0) return at + __builtin_ctz(marks);
  }
  if (at + 8 <= text.size()) {
    using Words = uint64_t __attribute__((vector_size(16)));
    const size_t last = text.size() - 8;
    const Words ends = {LoadWord<uint64_t>(text.data() + at), LoadWord<uint64_t>(&text[last])};
    const size_t first =
        __builtin_ctz(MarkJsonSpecials(std::bit_cast<SixteenBytes>(ends)) | 1 << 16);
    return first < 8 ? at + first : last + first - 8;
  }
  for (; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') break;
  }
  return at;
}

}  // namespace weir::formats
