// The compacted topic in which exactly-once sinks record what they have committed; see lanes.h.
// Calls block, and a failure says nothing of whether it will pass.
#pragma once

#include <atomic>
#include <vector>

#include "common/base/status.h"
#include "connectors/kafka/admin.h"
#include "connectors/kafka/spec.h"

namespace weir::connectors::kafka {

class ProgressTopic {
 public:
  // `place` has the brokers and the properties. It and `stopping` outlive the object.
  ProgressTopic(const proto::KafkaSource& place, std::string name,
                const std::atomic<bool>& stopping)
      : place_(place), name_(std::move(name)), stopping_(stopping) {}

  // Makes it if it is missing, as safe from loss as a topic with these replicas and settings.
  absl::Status Ensure(int replicas, const Properties& like) const;

  // See SinkBroker::ReadMarkers.
  absl::StatusOr<std::vector<proto::KafkaMarker>> Read() const;

 private:
  absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& isolation) const;
  absl::Status Create(Client& client, int replicas, const Properties& like) const;
  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadRange(Client& reader, int64_t next,
                                                            int64_t end) const;

  const proto::KafkaSource& place_;
  const std::string name_;
  const std::atomic<bool>& stopping_;
};

}  // namespace weir::connectors::kafka
