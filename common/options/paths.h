#pragma once

#include <string>

#include "common/base/status.h"

namespace weir {

// The absolute path or the URL that a job means by `path`. A relative path starts in `folder`, and
// is refused if that is empty.
absl::StatusOr<std::string> ResolvePath(std::string path, const std::string& folder);

}  // namespace weir
