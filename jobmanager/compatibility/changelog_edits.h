// State over a changelog is right only while each row that it holds will be retracted as it came,
// and no other row will. An edit before the operator can break that without touching its signature:
// a wider filter lets through the deletion of a row that was never counted, and a narrower one
// withholds the deletion of a row that was.
//
// So each changelog is traced back to where it comes from, a table or an operator with state, and
// has to be filtered and computed on its way exactly as before. Edits further up do no harm, since
// an operator that keeps its state retracts what it sent.
#pragma once

#include <map>
#include <set>
#include <string>

#include "proto/graph.pb.h"

namespace weir::jobmanager {

// Those of `fitting`, the state names that `next` could otherwise take from `stored`, whose state
// no longer matches the changes that it will get, each with the reason. For a sink, that is what it
// has written. Both graphs have passed ValidateGraph.
std::map<std::string, std::string> StateOfEditedChangelogs(const proto::JobGraph& stored,
                                                           const proto::JobGraph& next,
                                                           const std::set<std::string>& fitting);

}  // namespace weir::jobmanager
