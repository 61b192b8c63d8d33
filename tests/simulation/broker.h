#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/kafka.pb.h"
#include "tests/simulation/network.h"

namespace weir::sim {

// The Kafka cluster that every sink reaches, as far as transactions go. Only one may exist.
class Broker {
 public:
  explicit Broker(Network& network);

  const Process& service() const { return service_; }

  // Until then, a flush often runs out of patience, before or after its records have arrived.
  void ThrottleUntil(int64_t time) { throttled_until_ = std::max(throttled_until_, time); }

  // Told the value of each record, as its transaction commits.
  std::function<void(std::string_view value)> on_committed;

  class Client;
  class Producer;

 private:
  // All that belongs to one transactional id.
  struct Lane {
    int epoch = 0;
    std::string records;  // Of the open transaction, as are the rest.
    std::vector<proto::KafkaMarker> markers;
    int64_t expires = kNever;
  };

  // Aborts what is open, and fences its producer.
  static void Fence(Lane& lane) { lane = {.epoch = lane.epoch + 1}; }

  // With what has run out of time aborted.
  std::map<std::string, Lane>& lanes();

  Network& network_;
  Process service_{"Kafka"};
  int64_t throttled_until_ = 0;
  std::map<std::string, Lane> lanes_;
  std::vector<proto::KafkaMarker> markers_;  // Committed, and compacted as their topic is.
};

}  // namespace weir::sim
