// What the planners have to know of topics.
#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir::connectors::kafka {

inline constexpr std::string_view kDefaultProgressTopic = "_weir_progress";

// Refuses what RE2 cannot read.
absl::Status CheckTopicPattern(const std::string& pattern);

}  // namespace weir::connectors::kafka
