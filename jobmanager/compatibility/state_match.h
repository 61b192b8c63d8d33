// Decides which stored state an edited job keeps. State goes to the node with the same
// `state_name`, if their StateSignatures are equal. source_edits.h has the one exception, and
// renumbering.h and changelog_edits.h detect edits that a signature does not show.
#pragma once

#include <set>
#include <string>

#include "common/base/status.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// The node with this state name, or null.
const proto::Node* FindByStateName(const proto::JobGraph& graph, const std::string& state_name);

// The names of the state that `next` can restore from a checkpoint of `stored`.
std::set<std::string> TakenState(const proto::JobGraph& stored, const proto::JobGraph& next);

// Lists the stateful nodes of `next`, and then the nodes of `stored` whose state would be dropped.
// A sink counts as stateful only if it is in `uncommitted`. Fails if the key groups differ.
absl::StatusOr<proto::StateMatch> MatchState(const proto::JobGraph& stored,
                                             const proto::JobGraph& next,
                                             const std::set<std::string>& uncommitted = {});

// Fails, naming each operator and the reason, if `match` has unusable state and `request` does not
// allow dropping it.
absl::Status CheckConsent(const proto::StateMatch& match, const proto::SubmitRequest& request);

}  // namespace weir::jobmanager
