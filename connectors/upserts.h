#pragma once

#include "proto/graph.pb.h"

namespace weir::connectors {

// Sets Node.feeds_only_upserts, which depends on the traits of the sinks downstream. Graphs that
// were stored in format 1 lack the field, so the JobManager calls this too.
void MarkUpsertFeeds(proto::JobGraph& graph);

}  // namespace weir::connectors
