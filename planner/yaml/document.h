// A job file as a tree of YAML nodes, each with its place in the text.
#pragma once

#include <memory>

#include "common/options/diagnostics.h"
#include "planner/parser/variables.h"

namespace weir::planner {

inline constexpr size_t kMaxJobFileBytes = size_t{1} << 20;

// Reads the text of `diagnostics`. After a mistake the result is a null node.
std::shared_ptr<const SettingNode> ParseDocument(Variables& variables, Diagnostics& diagnostics);

}  // namespace weir::planner
