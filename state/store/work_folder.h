#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"
#include "common/storage/posix_file.h"

namespace weir::state {

// A process's own scratch folder, removed with it. The process locks it. Create removes any
// unlocked work folders that killed processes left in the same parent.
class WorkFolder {
 public:
  // An empty `parent` is the system's temporary folder.
  static absl::StatusOr<std::unique_ptr<WorkFolder>> Create(std::string parent);

  ~WorkFolder();

  const std::string& path() const { return path_; }

  // False if it was deleted, for example by a /tmp cleaner. It is never recreated under the same
  // name, which another user may have taken.
  bool Exists() const;

 private:
  WorkFolder(std::string path, PosixFile lock);

  const std::string path_;
  const PosixFile lock_;
};

// Turns an error from a work folder into a failure that restarts the job, since the latest
// checkpoint can replace any local state. OK stays OK.
absl::Status LocalStateFailure(const absl::Status& status);
bool IsLocalStateFailure(const absl::Status& status);

template <typename Value>
absl::StatusOr<Value> LocalStateFailure(absl::StatusOr<Value> result) {
  if (result.ok()) return result;
  return LocalStateFailure(result.status());
}

}  // namespace weir::state
