#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/json_fields.h"

namespace weir::formats {

// Remembers the fields in records that no column reads, to point out a misspelt column. Only the
// first few thousand are looked at, to bound the cost.
class UnreadFields {
 public:
  void Note(const JsonField& parent, std::string_view name) {
    if (looks_left_ > 0) Look(parent, name);
  }

  // A remembered field whose path is similar to that of `column`, or to a prefix of that path.
  std::optional<std::string> NearestTo(const WantedColumn& column) const;

 private:
  void Look(const JsonField& parent, std::string_view name);

  std::vector<std::string> paths_;
  size_t looks_left_ = 10'000;
};

}  // namespace weir::formats
