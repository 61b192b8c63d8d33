#pragma once

#include <vector>

#include "common/net/http_route.h"
#include "taskmanager/taskmanager.h"

namespace weir::taskmanager {

// Health and metrics, for as long as `taskmanager` lives. docs/monitoring.md describes them.
std::vector<HttpRoute> TaskManagerRoutes(const TaskManager& taskmanager);

}  // namespace weir::taskmanager
