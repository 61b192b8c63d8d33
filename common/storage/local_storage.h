#pragma once

#include <memory>
#include <string_view>

#include "common/storage/storage.h"

namespace weir {

// Storage in a folder, which may be a network mount. Its file system must have hard links.
//
// Access::kOwner includes the group if `folder` exists, is group-writable and has the setgid bit.
// That is how a volume is set up for daemons that run as different users.
absl::StatusOr<std::shared_ptr<Storage>> OpenLocalStorage(std::string_view folder, Access access);

}  // namespace weir
