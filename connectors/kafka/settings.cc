#include "connectors/kafka/settings.h"

#include <re2/re2.h>

#include "common/base/text.h"

namespace weir::connectors::kafka {

absl::Status CheckTopicPattern(const std::string& pattern) {
  const RE2 expression(pattern, RE2::Quiet);
  if (expression.ok()) return absl::OkStatus();
  return Invalid("`topic_pattern` is not a regular expression: {}", Printable(expression.error()));
}

}  // namespace weir::connectors::kafka
