#include "connectors/kafka/topics.h"

#include <set>

#include <re2/re2.h>

#include "common/base/text.h"
#include "common/data/key.h"

namespace weir::connectors::kafka {
namespace {

bool IsInternal(const std::string& topic) {
  return topic == "__consumer_offsets" || topic == "__transaction_state" ||
         topic == "__share_group_state" || topic == kDefaultProgressTopic;
}

absl::StatusOr<Catalog> FindByPattern(Client& client, const std::string& pattern) {
  const RE2 expression(pattern, RE2::Quiet);
  if (!expression.ok())
    return Invalid("the topic pattern is not a regular expression: {}",
                   Printable(expression.error()));
  return client.ListTopics([&](const std::string& topic) {
    return !IsInternal(topic) && RE2::FullMatch(topic, expression);
  });
}

template <typename T>
void Append(const std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), from.begin(), from.end());
}

}  // namespace

absl::StatusOr<Catalog> FindPartitions(Client& client, const proto::KafkaSource& source) {
  if (source.topics().empty()) return FindByPattern(client, source.topic_pattern());
  Catalog all;
  for (const std::string& topic : std::set(source.topics().begin(), source.topics().end())) {
    WEIR_ASSIGN_OR_RETURN(const Catalog one, client.ListTopic(topic));
    Append(one.partitions, all.partitions);
    Append(one.leaderless, all.leaderless);
    all.leaders.insert(one.leaders.begin(), one.leaders.end());
    all.trouble.Update(one.trouble);
  }
  return all;
}

uint32_t OrdinalOf(const Partition& partition) {
  // 31 bits, so that the sum cannot wrap.
  return static_cast<uint32_t>(HashBytes(partition.topic) >> 33) + partition.number;
}

absl::StatusOr<Identities> IdentifyTopics(Client& client, const Catalog& catalog,
                                          const std::vector<Partition>& partitions) {
  Identities identities;
  for (const Partition& partition : partitions) {
    if (identities.contains(partition.topic)) continue;
    WEIR_ASSIGN_OR_RETURN(
        identities[partition.topic],
        IdentifyTopic(client, partition.topic, catalog.leaders.at(partition.topic), Patience()));
  }
  return identities;
}

proto::Split MakeSplit(const Partition& partition, const TopicIdentity& identity,
                       int64_t next_offset) {
  proto::Split split;
  split.set_name(partition.name());
  split.set_ordinal(OrdinalOf(partition));
  MutableKafkaOf(split).set_topic(partition.topic);
  MutableKafkaOf(split).set_partition(partition.number);
  MutableKafkaOf(split).set_next_offset(next_offset);
  MutableKafkaOf(split).set_cluster_id(identity.cluster_id);
  MutableKafkaOf(split).set_topic_id(identity.topic_id);
  return split;
}

Partition PartitionOf(const proto::Split& split) {
  return {KafkaOf(split).topic(), KafkaOf(split).partition()};
}

}  // namespace weir::connectors::kafka
