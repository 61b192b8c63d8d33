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
  Flags flags;  // Only for reading: the fields that they are bound to no longer exist.
};

// `shell` is bash, zsh or fish.
absl::StatusOr<std::string> CompletionScript(const std::string& shell,
                                             std::span<const CommandOutline> commands);

}  // namespace weir::cli
