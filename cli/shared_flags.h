// The flags that several commands have in common.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/client.h"
#include "cli/flags.h"
#include "cli/security_flags.h"
#include "planner/planner.h"

namespace weir::cli {

inline constexpr const char* kDefaultJobManager = "127.0.0.1:6123";

// FILE, -p, -D, --batch-size, --from and the --allow-* flags.
class JobFileFlags {
 public:
  void Declare(Flags& flags);
  void DeclareFrom(Flags& flags);

  // Plans the job, and passes the planner's notices on to the user. `name` replaces the job's own.
  absl::StatusOr<proto::SubmitRequest> ReadRequest(std::optional<std::string> name = {}) const;

 private:
  std::string path_;
  planner::PlanOptions options_;
  std::string from_;
  bool allow_dropped_state_ = false;
  bool allow_duplicates_ = false;
};

// --jobmanager, and the token and TLS flags.
class ClusterFlags {
 public:
  void Declare(Flags& flags);

  absl::StatusOr<std::unique_ptr<Client>> Connect() const;

 private:
  std::vector<std::string> addresses_ = {kDefaultJobManager};
  SecurityFlags security_;
};

// A URL, or a path that is made absolute so that it means the same to the JobManager.
absl::StatusOr<std::string> ParseLocation(const std::string& text);

void DeclareJobManagers(Flags& flags, std::vector<std::string>& addresses);
void DeclareJson(Flags& flags, bool& json);
void DeclareResources(Flags& flags, int64_t& memory_bytes, std::string& work_dir);

}  // namespace weir::cli
