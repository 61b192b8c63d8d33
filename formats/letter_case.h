// Comparing names and words without regard to the case of ASCII letters.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include <absl/strings/match.h>

namespace weir::formats {

inline bool SameButForCase(std::string_view left, std::string_view right) {
  return left.size() == right.size() &&
         absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

inline bool IsAnyWord(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return SameButForCase(text, word); });
}

}  // namespace weir::formats
