// Which stored state an edited job can carry on with. State goes to the node of the same
// `state_name`, and only if its `state_signature` is the same too. source_edits.h has the one
// exception, and renumbering.h and changelog_edits.h have edits that a signature does not show.
#pragma once

#include <set>
#include <string>

#include "common/base/status.h"
#include "proto/client.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

// The node whose state goes by `state_name`, or null.
const proto::Node* FindByStateName(const proto::JobGraph& graph, const std::string& state_name);

// The names under which `next` takes the state that `stored` kept.
std::set<std::string> TakenState(const proto::JobGraph& stored, const proto::JobGraph& next);

// Lists the nodes of `next` that have state, then those whose state it leaves behind. A sink has
// something to lose only if its state name is among `uncommitted`. Fails if the key groups differ.
absl::StatusOr<proto::StateMatch> MatchState(const proto::JobGraph& stored,
                                             const proto::JobGraph& next,
                                             const std::set<std::string>& uncommitted = {});

// Fails, naming each operator and the reason, if `match` has unusable state and `request` does not
// allow dropping it.
absl::Status CheckConsent(const proto::StateMatch& match, const proto::SubmitRequest& request);

}  // namespace weir::jobmanager
