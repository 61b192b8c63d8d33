// Inspects a plug-in in a child process, so that a crash or a hang while it loads is reported as an
// ordinary error in the job.
#pragma once

#include <string_view>

#include "common/base/status.h"
#include "proto/plugin.pb.h"

namespace weir::cli {

// `weir --probe-plugin NAME` runs as that child process.
inline constexpr std::string_view kProbeArgument = "--probe-plugin";

// For PlanOptions::ask_plugin.
absl::StatusOr<proto::PluginAnswer> AskPlugin(const proto::Plugin& plugin,
                                              std::string_view contents,
                                              const proto::PluginQuestion& question);

// Returns only if the question cannot be read, or the answer not written.
absl::Status RunPluginProbe(std::string_view file);

}  // namespace weir::cli
