#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/net/security.h"
#include "taskmanager/taskmanager.h"

namespace weir::taskmanager {

// Keeps a TaskManager connected to the leading JobManager over gRPC, until it is destroyed. It
// searches `addresses` for the leader without a time limit, and logs what it is waiting for.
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
