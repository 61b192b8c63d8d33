// What a job file says about reaching Kafka, on its way to librdkafka.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/secrets.h"
#include "common/base/status.h"

namespace weir::kafka {

inline constexpr std::string_view kDefaultProgressTopic = "_weir_progress";

// Refuses what RE2 cannot read.
absl::Status CheckTopicPattern(const std::string& pattern);

}  // namespace weir::kafka
