// Asks a plug-in about itself in a process of its own, so that one which crashes or hangs while it
// loads is a mistake in the job like any other.
#pragma once

#include <string_view>

#include "common/base/status.h"
#include "proto/plugin.pb.h"

namespace weir::cli {

// With this for its first argument, and the library's name for its second, `weir` is that process.
inline constexpr std::string_view kProbeArgument = "--probe-plugin";

// For PlanOptions::ask_plugin.
absl::StatusOr<proto::PluginAnswer> AskPlugin(const proto::Plugin& plugin,
                                              std::string_view contents,
                                              const proto::PluginQuestion& question);

// Returns only if the question cannot be read, or the answer not written.
absl::Status RunPluginProbe(std::string_view file);

}  // namespace weir::cli
