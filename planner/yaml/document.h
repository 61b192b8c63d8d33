// A job file as a tree that remembers where everything stood.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/options/diagnostics.h"
#include "planner/parser/variables.h"

namespace weir::planner {

inline constexpr size_t kMaxJobFileBytes = size_t{1} << 20;

struct YamlNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  size_t place = 0;
  PlacedText scalar;  // Valid UTF-8, with its variables filled in.

  // An alias shares its anchor's node. A map's keys are distinct scalars, parallel to its values.
  std::vector<std::shared_ptr<const YamlNode>> keys;
  std::vector<std::shared_ptr<const YamlNode>> values;
  size_t weight = 0;  // About the bytes that it would take with every alias written out.
};

// The bytes of a file as UTF-8, with no byte-order mark and with "\n" ending each line.
absl::StatusOr<std::string> DecodeJobFile(std::string bytes);

// Reads the text of `diagnostics`. After a mistake the result is a null node.
std::shared_ptr<const YamlNode> ParseDocument(Variables& variables, Diagnostics& diagnostics);

}  // namespace weir::planner
