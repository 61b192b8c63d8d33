// A row on which an expression fails is a failed row. It counts as a bad row of its source.
#pragma once

#include "proto/graph.pb.h"

namespace weir::planner {

// Makes the nodes downstream of such sources skip failed rows, and sends those rows to the readers
// of NAME.bad. It adds stateless nodes, and may reorder the others.
void RouteFailedRows(proto::JobGraph& graph);

}  // namespace weir::planner
