// Helpers for the text of messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir {

// `text` with control characters and bytes that are not UTF-8 spelled as escapes, such as \n and
// \xff. Safe on a terminal and in a protobuf string.
std::string Printable(std::string_view text);

// The printable start of `text`, with "..." if more than `max_bytes` had to be cut.
std::string Excerpt(std::string_view text, size_t max_bytes = 80);

// The candidate of which `word` is most likely a misspelling, if any is close.
std::optional<std::string> Nearest(std::string_view word, std::span<const std::string> candidates);

std::string Lowercase(std::string_view text);  // Changes only ASCII letters.

// "1 row", "12,000 rows".
std::string Counted(int64_t count, std::string_view noun);

// "512 B", "1.5 MiB".
std::string FormatBytes(int64_t bytes);

}  // namespace weir
