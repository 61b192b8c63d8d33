// What a job file says about reaching Kafka, on its way to librdkafka.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir::kafka {

inline constexpr std::string_view kDefaultProgressTopic = "_weir_progress";

// Refuses what RE2 cannot read.
absl::Status CheckTopicPattern(const std::string& pattern);

// Fills in ${secret:NAME}, and remembers what it filled in so as to keep that out of messages.
class Secrets {
 public:
  // A secret is the environment variable NAME, or else the contents of the file that the variable
  // NAME_FILE names, less its final line break.
  absl::StatusOr<std::string> Resolve(std::string_view text);

  // `text` with every resolved secret put back as ${secret:NAME}.
  std::string Conceal(std::string_view text) const;

 private:
  std::map<std::string, std::string> placeholders_;  // By the secret's value.
};

}  // namespace weir::kafka
