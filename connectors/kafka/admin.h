// Requests about topics. Each waits for the network while `patience` lasts.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/status.h"
#include "connectors/kafka/client.h"

namespace weir::connectors::kafka {

// Tells a topic from another of the same name. Either part is empty if the brokers do not say.
struct TopicIdentity {
  bool Contradicts(const TopicIdentity& other) const;

  std::string cluster_id;
  std::string topic_id;
};

// Asks `broker`, which should be one that is known to be up, such as a partition's leader.
absl::StatusOr<TopicIdentity> IdentifyTopic(Client& client, const std::string& topic,
                                            int32_t broker, const Patience& patience);

// None if this user may not see them.
absl::StatusOr<Properties> TopicSettings(Client& client, const std::string& topic,
                                         const Patience& patience);

struct NewTopic {
  std::string name;
  int replicas = -1;  // Of its one partition. Negative: the cluster's default.
  Properties settings;
};

// It may exist already. InvalidArgument means that the cluster's rules allow no such topic.
absl::Status CreateTopic(Client& client, const NewTopic& topic, const Patience& patience);

// ListTopic for one that may have been made a moment ago. Fails if it does not show soon.
absl::StatusOr<Catalog> AwaitTopic(Client& client, const std::string& topic);

}  // namespace weir::connectors::kafka
