// The plug-ins that this process has loaded, by the hash of their contents. A library stays for the
// life of the process: unloading it could crash threads or destructors that it left behind. All of
// this is thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "common/base/status.h"
#include "proto/plugin.pb.h"
#include "sdk/weir/abi.h"

namespace weir::operators {

struct PluginFunction {
  proto::PluginFunction description;  // Without the declarations of its setup.
  WeirFunction entries;               // Its strings dangle: use `description`.
};

// Runs the library's code, unless it is loaded already. From then on expressions can call its
// scalar functions. Returns InvalidArgument if `contents` are not a plug-in that this release can
// use.
absl::Status LoadLibrary(const proto::Plugin& plugin, std::string_view contents);

// The same for a plug-in that is part of this program.
absl::Status AdoptLibrary(const proto::Plugin& plugin, const WeirPlugin* (*entry)());

bool IsLibraryLoaded(const std::string& sha256);

// Whether the library is loaded, and its code lies at `address`.
bool LibraryHolds(const std::string& sha256, const void* address);

// Null if the library is not loaded or lacks the function.
const PluginFunction* FindPluginFunction(const std::string& sha256, std::string_view name);

// The library must be loaded.
proto::PluginAnswer ListPluginFunctions(const std::string& sha256);

}  // namespace weir::operators
