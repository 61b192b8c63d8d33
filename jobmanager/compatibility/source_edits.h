// Adapts a source's state when an edit changes its topics or its path. A split that is still read
// keeps its position, other splits are dropped, and new ones start at the configured position.
#pragma once

#include <google/protobuf/repeated_field.h>

#include "common/base/status.h"
#include "proto/checkpoint.pb.h"
#include "proto/graph.pb.h"

namespace weir::jobmanager {

using SubtaskStates = google::protobuf::RepeatedPtrField<proto::SubtaskState>;

// Whether `stored` has a source of the same state name as `source`, with other topics or another
// path.
bool SelectsOtherSplits(const proto::JobGraph& stored, const proto::Node& source);

// Fails if `next` adds input before an operator whose watermark in `stored` had reached the end of
// time, because all the new rows would be late.
absl::Status CheckTimeRemains(const proto::Checkpoint& stored, const proto::JobGraph& next);

// Adapts `states`, which the graph `stored` wrote, to the sources of `next`. New splits come from
// `starting_points`.
void CarrySplitsOver(const proto::JobGraph& stored, const proto::JobGraph& next,
                     const SubtaskStates& starting_points, SubtaskStates& states);

}  // namespace weir::jobmanager
