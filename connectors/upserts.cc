#include "connectors/upserts.h"

#include <vector>

#include "connectors/connector.h"

namespace weir::connectors {
namespace {

// Whether the output of `node` is read, and only as upserts: by upsert sinks, or as the versioned
// table of a temporal join.
bool FeedsOnlyUpserts(const proto::JobGraph& graph, int node) {
  std::vector<bool> reached(graph.nodes_size());
  reached[node] = true;
  bool is_read = false;
  for (int index = node + 1; index < graph.nodes_size(); ++index) {
    const proto::Node& reader = graph.nodes(index);
    for (const proto::Input& input : reader.inputs()) {
      if (!reached[input.node()] || input.port() == proto::Input::FAILED) continue;
      if (reader.has_calc() || reader.materialize().has_upserts()) {
        reached[index] = true;
      } else if (SinkTraitsOf(reader).ignores_update_before ||
                 (reader.join().has_temporal() && input.side() == 1)) {
        is_read = true;
      } else {
        return false;
      }
    }
  }
  return is_read;
}

}  // namespace

void MarkUpsertFeeds(proto::JobGraph& graph) {
  for (int index = 0; index < graph.nodes_size(); ++index) {
    graph.mutable_nodes(index)->set_feeds_only_upserts(FeedsOnlyUpserts(graph, index));
  }
}

}  // namespace weir::connectors
