#pragma once

#include <string_view>

namespace weir::formats {

bool IsUtf8(std::string_view text);

inline constexpr std::string_view kNotUtf8 = "the text is not UTF-8";

inline std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\ufeff";
  if (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

}  // namespace weir::formats
