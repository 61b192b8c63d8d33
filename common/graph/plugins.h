// How plans and storage refer to plug-ins. Nothing here runs a plug-in's code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "common/storage/storage.h"
#include "proto/graph.pb.h"

namespace weir {

// The limit on the total size of a job's libraries.
inline constexpr int64_t kMaxPluginBytes = 128 << 20;

// In a job's folder and in a savepoint.
inline constexpr std::string_view kPluginFolder = "plugins";

proto::Plugin DescribeLibrary(std::string_view file, std::string_view contents);
bool IsLibraryOf(const proto::Plugin& plugin, std::string_view contents);

std::string PathOfLibrary(const proto::Plugin& plugin);

// Returns DataLoss unless `folder` has exactly the library that `plugin` describes.
absl::StatusOr<std::string> ReadLibrary(Storage& folder, const proto::Plugin& plugin);

// The name by which expressions call a plug-in's scalar function. It contains the library's hash,
// so jobs in one process can have different functions of the same name.
std::string PluginCallName(std::string_view sha256, std::string_view function);

// The function's own name, if `call_name` came from PluginCallName.
std::optional<std::string_view> PluginFunctionOf(std::string_view call_name);

}  // namespace weir
