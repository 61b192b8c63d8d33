#pragma once

#include <cstdint>

namespace weir {

// Whether `number`, as seconds since the epoch, is in the years 2000 to 2099. As milliseconds it
// would be in the first weeks of 1970, which is hardly ever what was meant.
constexpr bool IsRecentInSeconds(int64_t number) {
  return number >= 946'684'800 && number < 4'102'444'800;
}

}  // namespace weir
