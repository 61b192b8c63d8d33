// A probe is a small file that is written and removed, to test whether a folder is writable.

#pragma once

#include <string>
#include <string_view>

#include "common/base/random.h"

namespace weir {

inline constexpr std::string_view kProbePrefix = ".probe-";
inline constexpr int kProbeDigits = 16;

inline std::string NewProbeName() { return std::string(kProbePrefix) + RandomHex(kProbeDigits); }

// A crashed process may have left a probe behind. A longer name is a write in progress.
inline bool IsProbeName(std::string_view name) {
  return name.starts_with(kProbePrefix) && name.size() == kProbePrefix.size() + kProbeDigits;
}

}  // namespace weir
