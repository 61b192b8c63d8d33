#pragma once

#include <string_view>

namespace weir {

bool IsUtf8(std::string_view text);

inline constexpr std::string_view kByteOrderMark = "\ufeff";

inline constexpr std::string_view kNotUtf8 =
    "the text is not UTF-8; for a file, set `encoding` (a table's 'weir.encoding') to its own, "
    "such as windows-1252";

}  // namespace weir
