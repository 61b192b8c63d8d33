// Scripts by which shells complete `weir`'s commands and flags.
#pragma once

#include <span>
#include <string>

#include "cli/flags.h"
#include "common/base/status.h"

namespace weir::cli {

struct CommandOutline {
  std::string name;
  std::string summary;
  Flags flags;  // Only to be read: what they would set is gone.
};

// `shell` is bash, zsh or fish.
absl::StatusOr<std::string> CompletionScript(const std::string& shell,
                                             std::span<const CommandOutline> commands);

}  // namespace weir::cli
