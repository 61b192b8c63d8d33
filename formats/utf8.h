#pragma once

#include <string_view>

namespace weir::formats {

bool IsUtf8(std::string_view text);

inline constexpr std::string_view kByteOrderMark = "\ufeff";

inline constexpr std::string_view kNotUtf8 = "the text is not UTF-8";

}  // namespace weir::formats
