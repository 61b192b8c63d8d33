// A probe is a small file that is written and removed, to see whether its folder takes files.

#pragma once

#include <string>
#include <string_view>

#include "common/base/random.h"

namespace weir {

inline constexpr std::string_view kProbePrefix = ".probe-";
inline constexpr int kProbeDigits = 16;

inline std::string NewProbeName() { return std::string(kProbePrefix) + RandomHex(kProbeDigits); }

// A process that died may have left one. A longer name is a write under way.
inline bool IsProbeName(std::string_view name) {
  return name.starts_with(kProbePrefix) && name.size() == kProbePrefix.size() + kProbeDigits;
}

}  // namespace weir
