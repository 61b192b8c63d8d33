// Savepoints in storage, and starting from one. A savepoint is a folder that refers to nothing
// outside itself, so it may be moved or copied:
//
//   state/a2-c13-5f0c….sst   the files of the checkpoint that it was made of
//   plugins/9b1e….so         the libraries of the job that made it
//   _metadata                written last
//
// Every call blocks. A file that is not exactly what was written is reported as DataLoss, by name.
#pragma once

#include <memory>
#include <string>

#include "common/storage/storage.h"
#include "jobmanager/store/job_store.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Where savepoints go in a JobManager's storage, unless they are sent elsewhere.
inline constexpr std::string_view kSavepointsFolder = "savepoints";

// A savepoint or a checkpoint, opened for reading.
struct RestorePoint {
  std::string url;
  bool is_savepoint = false;
  proto::Checkpoint contents;
  std::shared_ptr<Storage> files;  // The folder that the paths in `contents` are relative to.
  std::shared_ptr<Storage> home;   // The JobManager storage that contains it, or null.
};

// `url` is a savepoint's or a checkpoint's folder, or its _metadata; or a job's folder, which
// stands for its latest checkpoint.
absl::StatusOr<RestorePoint> OpenRestorePoint(const std::string& url);

// Copies checkpoint `id`, whose output is committed, to a new folder inside `parent_url`.
absl::StatusOr<proto::Savepoint> WriteSavepoint(const JobStore& store, CheckpointId id,
                                                const std::string& parent_url);

// See jobmanager/compatibility/state_match.h.
absl::StatusOr<proto::StateMatch> MatchState(const RestorePoint& point,
                                             const proto::JobGraph& graph);

// Reads every file that `graph` would take from `point`.
absl::Status VerifyState(const RestorePoint& point, const proto::JobGraph& graph);

// Copies what `graph` takes from `point` into the folder of the new job `id`, as a checkpoint with
// the same number, and lists that in `record`.
absl::Status ImportState(const RestorePoint& point, const proto::JobGraph& graph, const JobId& id,
                         JobStore& store, proto::JobRecord& record);

}  // namespace weir::jobmanager
