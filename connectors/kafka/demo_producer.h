#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

struct rd_kafka_s;
struct rd_kafka_mock_cluster_s;

namespace weir::connectors::kafka {

// Puts messages into Kafka, for the demo and for tests. It takes no part in checkpoints.
// Not thread-safe.
class Producer {
 public:
  static absl::StatusOr<std::unique_ptr<Producer>> Connect(const std::string& brokers);

  // Also starts librdkafka's mock broker, on loopback, for as long as the producer lives. It
  // speaks Kafka's protocol, but keeps only a partition's last 5 MB and has no transactions.
  static absl::StatusOr<std::unique_ptr<Producer>> WithMockBroker();

  ~Producer();

  const std::string& brokers() const { return brokers_; }
  rd_kafka_mock_cluster_s* mock_broker() const { return mock_broker_; }

  absl::Status CreateTopic(const std::string& topic, int partitions);

  // Deletes a topic, and the offsets of the group with the same name. A mock keeps them.
  absl::Status DeleteTopicAndGroup(const std::string& name);

  // Queues a message. An absent value makes a tombstone.
  absl::Status Send(const std::string& topic, int32_t partition,
                    std::optional<std::string_view> value);

  // Returns once the broker has all that was sent.
  absl::Status Flush();

 private:
  Producer() = default;

  absl::Status Open(const std::string& key, const std::string& value);

  std::string brokers_;
  rd_kafka_s* handle_ = nullptr;
  rd_kafka_mock_cluster_s* mock_broker_ = nullptr;  // Owned by `handle_`.
  int delivery_error_ = 0;
};

}  // namespace weir::connectors::kafka
