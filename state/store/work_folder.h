#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"
#include "common/storage/posix_file.h"

namespace weir::state {

// A process's own scratch folder, removed with it. One that a killed process left behind is removed
// by the next to start in the same place: a lock, which dies with its process, tells them apart.
class WorkFolder {
 public:
  // An empty `parent` is the system's temporary folder.
  static absl::StatusOr<std::unique_ptr<WorkFolder>> Create(std::string parent);

  ~WorkFolder();

  const std::string& path() const { return path_; }

  // False once somebody has removed it, as a cleaner of temporary files does. It is never made
  // again under its name, which any user of a shared parent may have taken since.
  bool Exists() const;

 private:
  WorkFolder(std::string path, PosixFile lock);

  const std::string path_;
  const PosixFile lock_;
};

// Turns `status`, from a file in a work folder, into a failure that restarts the job: whatever has
// become of a local copy of state, the latest checkpoint has another. OK stays OK.
absl::Status LocalStateFailure(const absl::Status& status);
bool IsLocalStateFailure(const absl::Status& status);

template <typename Value>
absl::StatusOr<Value> LocalStateFailure(absl::StatusOr<Value> result) {
  if (result.ok()) return result;
  return LocalStateFailure(result.status());
}

}  // namespace weir::state
