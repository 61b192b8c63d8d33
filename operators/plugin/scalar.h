#pragma once

#include <string>

#include "operators/plugin/library.h"

namespace weir::operators {

// Registers a library's scalar function in the table of functions, under its PluginCallName. The
// plug-in is called once for a batch.
void RegisterScalar(const std::string& sha256, const PluginFunction& function);

}  // namespace weir::operators
