// Which partitions a source reads, and which subtask reads each.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/ids.h"
#include "common/base/status.h"
#include "connectors/kafka/admin.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/spec.h"

namespace weir::connectors::kafka {

inline constexpr std::string_view kDefaultProgressTopic = "_weir_progress";

// The partitions of the source's `topics`, or of the topics whose whole name matches its pattern.
// Kafka's internal topics match no pattern. Waits for the network.
absl::StatusOr<Catalog> FindPartitions(Client& client, const proto::KafkaSource& source);

using Identities = std::map<std::string, TopicIdentity>;  // By the topic's name.

// Of the topics of `partitions`, which have leaders in `catalog`. Waits for the network.
absl::StatusOr<Identities> IdentifyTopics(Client& client, const Catalog& catalog,
                                          const std::vector<Partition>& partitions);

// Deals a topic's partitions to subtasks in turn, starting at one that follows from its name. So
// every subtask can tell by itself whether a new partition is its own.
uint32_t OrdinalOf(const Partition& partition);

inline bool IsReadBy(uint32_t ordinal, Subtask subtask) {
  return static_cast<int>(ordinal % subtask.count) == subtask.index;
}

proto::Split MakeSplit(const Partition& partition, const TopicIdentity& identity,
                       int64_t next_offset);
Partition PartitionOf(const proto::Split& split);

}  // namespace weir::connectors::kafka
