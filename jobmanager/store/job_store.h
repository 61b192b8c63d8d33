#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/base/status.h"
#include "common/storage/storage.h"
#include "proto/checkpoint.pb.h"
#include "proto/job.pb.h"

namespace weir::jobmanager {

// Holds a folder for each job, named by its id.
inline constexpr std::string_view kJobsFolder = "jobs";

// The contents of each of a graph's plug-ins. Empty if they are stored already.
using Libraries = google::protobuf::RepeatedPtrField<std::string>;

// The newest complete checkpoint, or zero.
CheckpointId LatestCheckpoint(const proto::JobRecord& record);
bool IsKept(const proto::JobRecord& record, CheckpointId id);

// One job's folder, laid out as in common/storage/job_layout.h. A file that is not exactly what was
// written is reported as DataLoss, by name.
//
// Calls block, and only one thread at a time may make them. The const ones are thread-safe.
class JobStore {
 public:
  // `folder` is relative to the root of `storage`, and may be empty.
  JobStore(std::shared_ptr<Storage> storage, std::string folder);

  std::string url() const { return storage_->UrlOf(folder_); }
  std::string UrlOf(std::string_view path) const { return storage_->UrlOf(PathOf(path)); }

  // Reads the newest record, which the next Append will follow. NotFound if there is none.
  absl::StatusOr<proto::JobRecord> Load();

  // Returns Aborted if another JobManager has written to the log, and so owns the job. After any
  // other failure the record may or may not be stored: retry with the same record until that
  // succeeds, before appending another.
  absl::Status Append(proto::JobRecord record);

  // Returns the name for JobRecord.plan.
  absl::StatusOr<std::string> WritePlan(const proto::JobPlan& plan, int64_t epoch,
                                        const Libraries& libraries = {}) const;
  absl::StatusOr<proto::JobPlan> ReadPlan(const std::string& name) const;

  // The checkpoint is not complete until a record lists it.
  absl::Status WriteCheckpoint(const proto::Checkpoint& checkpoint);
  absl::StatusOr<proto::Checkpoint> ReadCheckpoint(CheckpointId id) const;
  // An empty one for the id zero.
  absl::StatusOr<proto::Checkpoint> ReadCheckpointIfAny(CheckpointId id) const {
    return id == CheckpointId() ? proto::Checkpoint() : ReadCheckpoint(id);
  }

  // Removes the files that `record`, which must be durable, does not refer to. While the job runs,
  // it spares files that a later checkpoint may need.
  absl::Status Sweep(const proto::JobRecord& record);

  absl::Status RemoveAll() const { return storage_->Remove(folder_); }

 private:
  std::string PathOf(std::string_view path) const;
  absl::Status WriteLibrary(const proto::Plugin& plugin, const std::string& contents) const;
  // `names` are those in the log's folder.
  absl::Status CheckIsNewest(int64_t newest, const std::vector<std::string>& names) const;
  absl::Status TrimLog(const std::vector<std::string>& names, int64_t kept);
  absl::Status LearnStateFiles(const proto::JobRecord& record);
  absl::Status SweepFolder(const proto::JobRecord& record);
  absl::Status SweepIntents(const proto::JobRecord& record);
  absl::Status SweepLibraries();
  absl::Status SweepStateFiles(const proto::JobRecord& record);

  const std::shared_ptr<Storage> storage_;
  const std::string folder_;
  const uint64_t writer_;
  int64_t last_record_ = 0;
  // Caches the state files and libraries of each retained checkpoint.
  std::map<CheckpointId, std::vector<std::string>> state_files_;
};

}  // namespace weir::jobmanager
