// How a restore tells a pending file that somebody has removed from a committed one that a reader
// has taken away. Both have neither of their names.
//
// A commit intent is an empty file in the job's folder, out of the reach of whoever tidies the
// sink's. It stands for the files that one subtask prepares for one checkpoint:
//
//   1. The intent is written before the checkpoint is acknowledged.
//   2. Each file is committed, which leaves a receipt in the sink's folder.
//   3. The intent is removed.
//   4. The receipts are removed.
//
// So a file with an intent, but without a name or a receipt, is lost. Once a commit is over,
// nothing is left of it in either folder.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "common/storage/storage.h"

namespace weir::connectors {

// Within the job's folder.
std::string IntentPath(std::string_view name);

// Thread-safe, since a checkpoint is made durable while the task commits an earlier one.
class CommitIntent {
 public:
  CommitIntent(std::shared_ptr<Storage> job_folder, std::string_view name);

  // Does nothing once it has succeeded, or after Remove.
  absl::Status Write();

  absl::Status Remove();

 private:
  const std::shared_ptr<Storage> job_folder_;
  const std::string path_;
  std::mutex mutex_;
  bool to_write_ = true;
};

}  // namespace weir::connectors
