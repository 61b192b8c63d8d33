// ${NAME} and ${NAME:-default}. They are replaced after YAML has been parsed, and within one
// scalar, so that a value can never add a key or end a list.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/options/diagnostics.h"
#include "common/options/setting.h"

namespace weir::planner {

// Replaces each punctuation byte inside a variable by a byte that means nothing to YAML. Otherwise
// YAML would read the braces of the variable in {path: ${OUT}/uv} as a map. Substitute undoes this.
std::string DisguiseVariables(std::string file);

class Variables {
 public:
  // `defines` must outlive this.
  Variables(const std::map<std::string, std::string>& defines, bool use_environment)
      : defines_(defines), use_environment_(use_environment) {}

  // Replaces the variables in a scalar. ${secret:NAME} stays, and $${ stands for ${.
  PlacedText Substitute(const PlacedText& scalar, Diagnostics& diagnostics);

  // The names of the defines that no variable has used.
  std::vector<std::string> Unused() const;

 private:
  std::string ValueOf(std::string_view variable, size_t place, Diagnostics& diagnostics);

  const std::map<std::string, std::string>& defines_;
  const bool use_environment_;
  std::set<std::string> used_;
};

}  // namespace weir::planner
