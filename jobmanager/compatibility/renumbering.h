// SQL numbers the operators of one kind within a statement, as `out.join` and `out.join2`. An edit
// that adds, removes or reorders them can therefore give one operator the name of another.
#pragma once

#include <set>
#include <string>

#include "proto/graph.pb.h"

namespace weir::jobmanager {

// The state names that now belong to a different operator than in `stored`. An operator is
// identified by everything upstream of it, so one that is both moved and edited is not detected.
// Both graphs have passed ValidateGraph.
std::set<std::string> RenumberedState(const proto::JobGraph& stored, const proto::JobGraph& next);

}  // namespace weir::jobmanager
