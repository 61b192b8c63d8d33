// Scans and writes the JSON strings in rows, sixteen bytes at a time.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "common/base/bytes.h"

namespace weir {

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

// The number of bytes before the first special one. They need no escaping or unescaping.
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

// Which characters are escaped besides quotes, backslashes and the controls below U+0020.
enum class JsonEscapes {
  kControls,      // DEL and the C1 controls, which a terminal would obey.
  kJackson,       // None, as in Flink's JSON functions.
  kJacksonBytes,  // Characters above U+FFFF, as in Flink's JSON format.
};

// The slow path of AppendJsonString. The first `plain` bytes need no escape.
void AppendEscapedJsonString(std::string_view text, size_t plain, JsonEscapes escapes,
                             ByteBuffer& out);

// Appends `text` in quotes.
inline void AppendJsonString(std::string_view text, JsonEscapes escapes, ByteBuffer& out) {
  const size_t plain = PlainJsonLength(text);
  if (plain < text.size()) [[unlikely]] {
    return AppendEscapedJsonString(text, plain, escapes, out);
  }
  char* const quoted = out.Extend(text.size() + 2);
  quoted[0] = quoted[text.size() + 1] = '"';
  CopyBytes(text, quoted + 1);
}

}  // namespace weir
