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

// Uploads and downloads one job's table files, and keeps a hard link to each, like Flink's
// task-local recovery. The cache outlives the job's attempts, so after another TaskManager fails,
// the tasks here restore without downloading. Thread-safe.
class LocalRecoveryCache {
 public:
  // `folder` is local, on the file system of the databases. It is removed with the cache.
  LocalRecoveryCache(std::string folder, std::shared_ptr<Storage> job_folder);
  ~LocalRecoveryCache();

  const std::string& folder() const { return folder_; }

  // Both give up with Cancelled soon after `stopping` is set.
  absl::StatusOr<proto::StateFile> Upload(const std::string& folder, const std::string& name,
                                          StateFileOrigin origin,
                                          const std::atomic<bool>& stopping);

  // Returns DataLoss, naming the file, if its size or checksum is wrong.
  absl::Status Fetch(const proto::StateFile& file, const std::string& folder,
                     const std::atomic<bool>& stopping);

  // Call this when checkpoint `latest` completes, with the `paths` of its files that tasks here
  // wrote. Deletes all other cached files, except those of later checkpoints.
  void KeepOnly(const std::set<std::string>& paths, StateFileOrigin latest);

 private:
  std::string CachePathOf(const proto::StateFile& file) const;
  void AddToCache(const proto::StateFile& file, const std::string& local_path);
  bool LinkFromCache(const proto::StateFile& file, const std::string& local_path,
                     const std::atomic<bool>& stopping);

  const std::string folder_;
  const std::shared_ptr<Storage> job_folder_;
};

}  // namespace weir::state
