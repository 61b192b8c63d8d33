// Turns users' bytes into UTF-8 text, with iconv. A byte-order mark is honoured, and nothing else
// about an encoding is guessed.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"

namespace weir {

// Converts from one encoding to UTF-8. Not thread-safe.
class TextDecoder {
 public:
  // Takes any name that `iconv --list` shows, with or without its hyphens.
  static absl::StatusOr<TextDecoder> Open(std::string_view encoding);

  // Converts from the front of `bytes` to the front of `out`, and advances both. Stops when `out`
  // is full, or before a character that is incomplete or invalid. Returns false if it is invalid.
  bool Decode(std::string_view& bytes, std::span<char>& out);

 private:
  using Converter = std::unique_ptr<void, int (*)(void*)>;

  explicit TextDecoder(Converter converter) : converter_(std::move(converter)) {}

  Converter converter_;
};

// The form in which names of encodings are compared: "Latin-1" and "latin_1" are both "latin1".
std::string CanonicalEncodingName(std::string_view encoding);

// The encoding that a byte-order mark at `start` stands for, such as "utf8". Empty without a mark.
std::string_view EncodingOfByteOrderMark(std::string_view start);

// Decodes a whole file, and drops its byte-order mark. UTF-8 is the default, and is not validated.
absl::StatusOr<std::string> DecodeText(std::string bytes);

// Reads a file of up to 1 MiB, such as a password or a certificate, through DecodeText.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

}  // namespace weir
