#include "common/base/text.h"

#include <algorithm>
#include <array>
#include <vector>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "common/base/utf8.h"

namespace weir {
namespace {

// The length of the printable UTF-8 character that `text` starts with, or zero.
size_t PrintableLength(std::string_view text) {
  std::string_view rest = text;
  const char32_t code = utf8::TakeCode(rest);
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool invalid = code == utf8::kReplacement && !text.starts_with("\ufffd");
  return control || invalid ? 0 : text.size() - rest.size();
}

// Counts insertions, deletions, changes and swaps of neighbours. Ignores case.
size_t EditDistance(std::string_view from, std::string_view to) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(from[i - 1]) == absl::ascii_tolower(to[j - 1]);
  };
  std::vector<std::vector<size_t>> cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else if (const size_t named = std::string_view("\n\r\t").find(text[0]); named < 3) {
      result += {'\\', "nrt"[named]};
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string Excerpt(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return Printable(text);
  size_t cut = max_bytes;
  while (cut > 0 && max_bytes - cut < 3 && (text[cut] & 0xc0) == 0x80) --cut;
  return Printable(text.substr(0, cut)) + "...";
}

std::optional<std::string> Nearest(std::string_view word, std::span<const std::string> candidates) {
  constexpr size_t kLongestWord = 256;
  if (word.size() > kLongestWord) return std::nullopt;
  std::optional<std::string> nearest;
  size_t least = (word.size() + 2) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestWord) continue;
    if (const size_t distance = EditDistance(word, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string Lowercase(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string Counted(int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  const size_t sign = count < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, ",");
  return fmt::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

}  // namespace weir
