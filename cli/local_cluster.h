#pragma once

#include <memory>
#include <string>

#include "common/base/status.h"
#include "jobmanager/dispatcher/jobmanager.h"
#include "taskmanager/taskmanager.h"

namespace weir::cli {

// The real JobManager and one real TaskManager in this process, joined by function calls. No port
// is opened.
//
//   WEIR_ASSIGN_OR_RETURN(auto cluster, LocalCluster::Start({.storage = folder, .slots = 2}));
//   WEIR_ASSIGN_OR_RETURN(auto job, cluster->jobmanager().Submit(graph));
//   WEIR_ASSIGN_OR_RETURN(job, cluster->jobmanager().GetJob(RequestFor(job.id(), 60'000)));
//
// Submitting a job resumes the stored job of that name, if there is one. A job that keeps failing
// is not restarted for ever. Destroying the cluster leaves its jobs in storage, as a crash would.
class LocalCluster {
 public:
  struct Options {
    std::string storage;
    int slots = 1;
    int64_t memory_bytes = 0;  // These two are as in TaskManagerOptions.
    std::string work_dir;
  };

  static absl::StatusOr<std::unique_ptr<LocalCluster>> Start(const Options& options);
  ~LocalCluster();

  jobmanager::JobManager& jobmanager() { return *jobmanager_; }

 private:
  LocalCluster(std::unique_ptr<jobmanager::JobManager> jobmanager,
               std::unique_ptr<taskmanager::TaskManager> taskmanager);

  const std::unique_ptr<jobmanager::JobManager> jobmanager_;
  const std::unique_ptr<taskmanager::TaskManager> taskmanager_;
};

}  // namespace weir::cli
