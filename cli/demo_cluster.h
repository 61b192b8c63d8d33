#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace weir::cli {

// A temporary folder, and the demo's daemons, which are child processes of this binary. The
// destructor kills them and removes the folder. Not thread-safe.
class DemoCluster {
 public:
  static absl::StatusOr<std::unique_ptr<DemoCluster>> Create();
  ~DemoCluster();

  const std::string& folder() const { return folder_; }

  // Runs `weir` with `arguments`, under a name of the caller's choice. Returns its process id.
  absl::StatusOr<pid_t> Start(const std::string& name, std::vector<std::string> arguments);

  // Sends SIGKILL, and returns the process id.
  pid_t Kill(const std::string& name);

  // Fails if a daemon has ended without being killed.
  absl::Status CheckAlive();

  // All that the daemons have logged.
  std::string Logs() const;

 private:
  explicit DemoCluster(std::string folder) : folder_(std::move(folder)) {}

  std::string LogPath(const std::string& name) const { return folder_ + "/" + name + ".log"; }

  const std::string folder_;
  std::vector<std::string> started_;
  std::map<std::string, pid_t> running_;
};

// A loopback HOST:PORT on which nothing listens right now.
absl::StatusOr<std::string> FreeLoopbackAddress();

}  // namespace weir::cli
