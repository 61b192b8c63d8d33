// State that is built from a changelog is correct only if each retraction matches a row that the
// operator received earlier. An edit upstream can break that without changing the signature: a
// wider filter lets through the deletion of a row that was never counted, and a narrower filter
// drops the deletion of a row that was.
//
// So each changelog is traced back to its origin, a table or a stateful operator. The filters and
// projections between the origin and the operator must be unchanged. Edits before the origin are
// safe, because an origin that keeps its state retracts exactly what it sent.
#pragma once

#include <map>
#include <set>
#include <string>

#include "proto/graph.pb.h"

namespace weir::jobmanager {

// `fitting` has the state names whose signatures match. Returns those whose input changelog was
// edited, each with the reason. A sink's "state" is the rows that it has written. Both graphs have
// passed ValidateGraph.
std::map<std::string, std::string> StateOfEditedChangelogs(const proto::JobGraph& stored,
                                                           const proto::JobGraph& next,
                                                           const std::set<std::string>& fitting);

}  // namespace weir::jobmanager
