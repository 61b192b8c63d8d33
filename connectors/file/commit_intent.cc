#include "connectors/file/commit_intent.h"

#include <utility>

#include "common/storage/job_layout.h"

namespace weir::connectors {

std::string IntentPath(std::string_view name) { return fmt::format("{}/{}", kIntentsFolder, name); }

CommitIntent::CommitIntent(std::shared_ptr<Storage> job_folder, std::string_view name)
    : job_folder_(std::move(job_folder)), path_(IntentPath(name)) {}

absl::Status CommitIntent::Write() {
  const std::lock_guard lock(mutex_);
  if (!to_write_) return absl::OkStatus();
  absl::Status written = job_folder_->WriteFile(path_, "");
  to_write_ = !written.ok() && !absl::IsAlreadyExists(written);
  return to_write_ ? written : absl::OkStatus();
}

absl::Status CommitIntent::Remove() {
  const std::lock_guard lock(mutex_);
  to_write_ = false;
  return job_folder_->RemoveFile(path_);
}

}  // namespace weir::connectors
