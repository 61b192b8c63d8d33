#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>

#include "common/base/status.h"
#include "common/storage/job_layout.h"
#include "common/storage/storage.h"
#include "proto/checkpoint.pb.h"

namespace weir::state {

// Moves one job's table files between this TaskManager and storage, and keeps a hard link to each.
// It outlives the job's attempts here, so after another TaskManager's failure the tasks of this one
// restore without fetching anything. Thread-safe.
class FileShelf {
 public:
  // `folder` is local, on the file system of the databases. It is removed with the shelf.
  FileShelf(std::string folder, std::shared_ptr<Storage> job_folder);
  ~FileShelf();

  const std::string& folder() const { return folder_; }

  // Both give up with Cancelled soon after `stopping` is set.
  absl::StatusOr<proto::StateFile> Upload(const std::string& folder, const std::string& name,
                                          StateFileOrigin origin,
                                          const std::atomic<bool>& stopping);

  // Returns DataLoss, naming the file, unless it arrives with the size and checksum it left with.
  absl::Status Fetch(const proto::StateFile& file, const std::string& folder,
                     const std::atomic<bool>& stopping);

  // Checkpoint `latest` is complete, and `paths` are all of its files that tasks here wrote. Lets
  // go of the others, unless they are newer.
  void KeepOnly(const std::set<std::string>& paths, StateFileOrigin latest);

 private:
  std::string PlaceOf(const proto::StateFile& file) const;
  void Shelve(const proto::StateFile& file, const std::string& local_path);
  bool TakeDown(const proto::StateFile& file, const std::string& local_path,
                const std::atomic<bool>& stopping);

  const std::string folder_;
  const std::shared_ptr<Storage> job_folder_;
};

}  // namespace weir::state
