// ${NAME} and ${NAME:-default}. They are filled in after YAML has been read, and within one scalar,
// so that a value can never add a key or end a list.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/options/diagnostics.h"
#include "planner/planner.h"

namespace weir::planner {

// Text from a job file, and the place of each of its bytes and of its end.
struct PlacedText {
  std::string text;
  std::vector<uint32_t> places;
};

// `file` with the punctuation in its variables disguised, byte for byte. Otherwise the braces in
// {path: ${OUT}/uv} would mean something to YAML.
std::string DisguiseVariables(std::string file);

class Variables {
 public:
  // `options` must outlive this.
  explicit Variables(const PlanOptions& options)
      : defines_(options.defines), use_environment_(!options.foreign) {}

  // Fills in a scalar of a disguised file. ${secret:NAME} stays, and $${ stands for ${.
  PlacedText Substitute(const PlacedText& scalar, Diagnostics& diagnostics);

  // The defines that nothing has asked for.
  std::vector<std::string> Unused() const;

 private:
  std::string ValueOf(std::string_view variable, size_t place, Diagnostics& diagnostics);

  const std::map<std::string, std::string>& defines_;
  const bool use_environment_;
  std::set<std::string> used_;
};

}  // namespace weir::planner
