#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/json_fields.h"

namespace weir::formats {

// The fields that JSON records have had and no column reads, for telling that a column is misspelt.
// Only the first few thousand are looked at, which bounds what a column that never appears can
// cost.
class UnreadFields {
 public:
  void Note(const JsonField& parent, std::string_view name) {
    if (looks_left_ > 0) Look(parent, name);
  }

  // One whose name is like that of `target`, or of a field on the way to it.
  std::optional<std::string> NearestTo(const JsonTarget& target) const;

 private:
  void Look(const JsonField& parent, std::string_view name);

  std::vector<std::string> paths_;
  size_t looks_left_ = 10'000;
};

}  // namespace weir::formats
