#pragma once

#include <span>
#include <string_view>

namespace weir::jobmanager {

struct DashboardAsset {
  std::string_view name;
  std::string_view bytes;
};

// The files of jobmanager/dashboard/. The build writes this function, with cmake/Embed.cmake.
std::span<const DashboardAsset> DashboardAssets();

}  // namespace weir::jobmanager
