#include "common/base/encoding.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <fstream>

#include <absl/strings/ascii.h>

#include "common/base/text.h"

namespace weir {

absl::StatusOr<TextDecoder> TextDecoder::Open(std::string_view encoding) {
  // After a slash, iconv takes options that make it drop invalid bytes silently.
  if (encoding.find('/') == std::string_view::npos) {
    for (const std::string& name : {std::string(encoding), CanonicalEncodingName(encoding)}) {
      iconv_t opened = iconv_open("UTF-8", name.c_str());
      if (reinterpret_cast<intptr_t>(opened) != -1) return TextDecoder({opened, iconv_close});
    }
  }
  return Invalid("the encoding {} is unknown; `iconv --list` shows those that can be read",
                 Printable(encoding));
}

bool TextDecoder::Decode(std::string_view& bytes, std::span<char>& out) {
  if (bytes.empty()) return true;  // A null input would reset the converter.
  char* from = const_cast<char*>(bytes.data());
  char* to = out.data();
  size_t left = bytes.size();
  size_t room = out.size();
  const bool valid =
      iconv(converter_.get(), &from, &left, &to, &room) != SIZE_MAX || errno != EILSEQ;
  bytes = {from, left};
  out = {to, room};
  return valid;
}

std::string CanonicalEncodingName(std::string_view encoding) {
  std::string name = absl::AsciiStrToLower({encoding.data(), encoding.size()});
  std::erase_if(name, [](char byte) { return byte == '-' || byte == '_'; });
  return name;
}

std::string_view EncodingOfByteOrderMark(std::string_view start) {
  if (start.starts_with("\xef\xbb\xbf")) return "utf8";
  if (start.starts_with({"\xff\xfe\0\0", 4})) return "utf32le";
  if (start.starts_with({"\0\0\xfe\xff", 4})) return "utf32be";
  if (start.starts_with("\xff\xfe")) return "utf16le";
  return start.starts_with("\xfe\xff") ? "utf16be" : "";
}

absl::StatusOr<std::string> DecodeText(std::string bytes) {
  const std::string_view encoding = EncodingOfByteOrderMark(bytes);
  if (encoding.empty()) {
    if (bytes.find('\0') > 1) return bytes;
    return Invalid("it starts like UTF-16 without a byte-order mark; save it as UTF-8");
  }
  constexpr size_t kUtf8MarkBytes = 3;
  if (encoding == "utf8") return bytes.substr(kUtf8MarkBytes);
  WEIR_ASSIGN_OR_RETURN(TextDecoder decoder, TextDecoder::Open(encoding));
  std::string text(2 * bytes.size(), '\0');
  std::string_view rest = bytes;
  std::span<char> room = text;
  if (!decoder.Decode(rest, room) || !rest.empty()) {
    return Invalid("it is not in the encoding that its byte-order mark names; save it as UTF-8");
  }
  return text.substr(kUtf8MarkBytes, text.size() - room.size() - kUtf8MarkBytes);
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  const std::string failure = "cannot read " + Printable(path);
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, 4096> piece; file && bytes.size() <= kMaxBytes;) {
    file.read(piece.data(), piece.size());
    bytes.append(piece.data(), file.gcount());
  }
  if (bytes.size() > kMaxBytes) {
    return Invalid("{} is over {}", Printable(path), FormatBytes(kMaxBytes));
  }
  if (!file.eof()) return ErrnoStatus(errno, failure);
  absl::StatusOr<std::string> text = DecodeText(std::move(bytes));
  return text.ok() ? text : Annotate(text.status(), failure);
}

}  // namespace weir
