// A row on which an expression fails is a bad row of its source.
#pragma once

#include "proto/graph.pb.h"

namespace weir::planner {

// Has a source set its bad rows aside, of both kinds: unreadable ones and failed ones.
void SkipBadRows(proto::Source& source);

// Has the nodes after such sources skip failed rows, and sends those to the readers of NAME.bad. It
// adds nodes without state, and may change the order of the others.
void RouteFailedRows(proto::JobGraph& graph);

}  // namespace weir::planner
