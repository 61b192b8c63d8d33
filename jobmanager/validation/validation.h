#pragma once

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Checks everything that scheduling and the exchange assume of a graph that came over the network.
// Returns InvalidArgument, naming the node.
absl::Status ValidateGraph(const proto::JobGraph& graph);

absl::Status CheckPluginsAllowed(const proto::JobGraph& graph, const Policy& policy);

// Runs both checks above, and checks that each plug-in comes with its library.
absl::Status ValidateRequest(const proto::SubmitRequest& request, const Policy& policy);

}  // namespace weir::jobmanager
