#include "formats/json/unread_fields.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"

namespace weir::formats {

void UnreadFields::Look(const JsonField& parent, std::string_view name) {
  constexpr size_t kMostNames = 256;
  constexpr size_t kLongestName = 256;
  --looks_left_;
  if (paths_.size() == kMostNames || name.size() > kLongestName) return;
  std::string path = parent.path.empty() ? "" : parent.path + ".";
  path += name;
  if (std::ranges::find(paths_, path) == paths_.end()) {
    paths_.push_back(std::move(path));
  }
}

std::optional<std::string> UnreadFields::NearestTo(const WantedColumn& column) const {
  std::string path;
  for (const std::string& name : column.path) {
    path += (path.empty() ? "" : ".") + name;
    if (std::optional<std::string> nearest = Nearest(path, paths_)) return nearest;
  }
  return std::nullopt;
}

}  // namespace weir::formats
