#include "common/data/json_string.h"

#include "common/base/utf8.h"

namespace weir {
namespace {

void AppendEscape(uint32_t code, JsonEscapes escapes, ByteBuffer& out) {
  constexpr std::string_view kNamed = "\"\\\n\r\t\b\f";
  constexpr std::string_view kNames = "\"\\nrtbf";
  out.AppendByte('\\');
  if (const size_t named = kNamed.find(static_cast<char>(code));
      code < 0x80 && named != std::string_view::npos) {
    return out.AppendByte(kNames[named]);
  }
  const char* const hex =
      escapes == JsonEscapes::kControls ? "0123456789abcdef" : "0123456789ABCDEF";
  out.AppendByte('u');
  for (int shift = 12; shift >= 0; shift -= 4) out.AppendByte(hex[code >> shift & 0xf]);
}

// Whether to escape the character at the start of `text`, at which PlainJsonLength has stopped.
bool NeedsEscape(std::string_view text, JsonEscapes escapes) {
  const auto byte = static_cast<uint8_t>(text.front());
  if (byte < 0x7f) return true;
  if (escapes == JsonEscapes::kJacksonBytes) return byte >= 0xf0 && text.size() >= 4;
  if (escapes == JsonEscapes::kJackson) return false;
  return byte == 0x7f || (byte == 0xc2 && text.size() > 1 && static_cast<uint8_t>(text[1]) < 0xa0);
}

}  // namespace

void AppendEscapedJsonString(std::string_view text, size_t plain, JsonEscapes escapes,
                             ByteBuffer& out) {
  out.AppendByte('"');
  while (plain < text.size()) {
    const std::string_view rest = text.substr(plain);
    if (!NeedsEscape(rest, escapes)) {
      plain += 1 + PlainJsonLength(rest.substr(1));
      continue;
    }
    out.Append(text.substr(0, plain));
    text = rest;
    utf8::ForEachUtf16Unit(utf8::TakeCode(text),
                           [&](uint32_t unit) { AppendEscape(unit, escapes, out); });
    plain = PlainJsonLength(text);
  }
  out.Append(text);
  out.AppendByte('"');
}

}  // namespace weir
