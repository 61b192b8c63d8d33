#pragma once

#include "common/base/status.h"
#include "jobmanager/base/environment.h"
#include "proto/client.pb.h"

namespace weir::jobmanager {

// Checks the shape of a graph that came over the network: all that scheduling and the exchange
// take for granted. Returns InvalidArgument, naming the node.
absl::Status ValidateGraph(const proto::JobGraph& graph);

absl::Status CheckPluginsAllowed(const proto::JobGraph& graph, const Policy& policy);

// Both of those, and that a library comes with each plug-in.
absl::Status ValidateRequest(const proto::SubmitRequest& request, const Policy& policy);

}  // namespace weir::jobmanager
