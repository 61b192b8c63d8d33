// What becomes of a source's positions when an edit changes its topics or its path. Each split that
// it still reads keeps its position, the others are forgotten, and new ones start where the job
// says.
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

// Refuses new splits, or a source that starts afresh, before an operator whose event time had ended
// by `stored`: all their rows would be late.
absl::Status CheckTimeRemains(const proto::Checkpoint& stored, const proto::JobGraph& next);

// Fits `states`, which were taken under `stored`, to the sources of `next`. `starting_points` are
// those that were planned for `next`.
void CarrySplitsOver(const proto::JobGraph& stored, const proto::JobGraph& next,
                     const SubtaskStates& starting_points, SubtaskStates& states);

}  // namespace weir::jobmanager
