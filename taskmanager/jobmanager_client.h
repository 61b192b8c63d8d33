#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/net/security.h"
#include "taskmanager/taskmanager.h"

namespace weir::taskmanager {

// Keeps a TaskManager in session with a JobManager over gRPC, from construction to destruction.
// It seeks the leader among `addresses` for as long as it takes, and logs what it is waiting for.
class JobManagerClient {
 public:
  // `taskmanager` outlives the client.
  JobManagerClient(std::vector<std::string> addresses, Security security, TaskManager& taskmanager);
  ~JobManagerClient();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace weir::taskmanager
