// All that a sink asks of Kafka. Calls block. A failure that IsPermanent will not pass; after any
// other, the call may or may not have had its effect, or may have it later.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "connectors/kafka/records.h"
#include "connectors/kafka/spec.h"

namespace weir::connectors::kafka {

// Whether a Flush has only run out of patience, because of a quota or for no known cause.
inline bool IsStillQueued(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsDeadlineExceeded(status);
}

// Of no further use after a failure. Destroying it neither commits nor aborts.
class SinkProducer {
 public:
  virtual ~SinkProducer() = default;

  virtual absl::Status Begin() = 0;

  // These queue records for the sink's topic, and a marker for the progress topic.
  virtual absl::Status Produce(std::string_view records) = 0;
  virtual absl::Status Mark(const proto::KafkaMarker& marker) = 0;

  // Returns once the broker has all that is queued. It may be called again while IsStillQueued.
  virtual absl::Status Flush() = 0;

  // Also fails if the commit went through but may have been asked for twice, because the stray
  // request could end this producer's next transaction half way.
  virtual absl::Status Commit() = 0;
};

class SinkBroker {
 public:
  virtual ~SinkBroker() = default;

  // Makes the progress topic if it is needed and missing. It comes before the other calls, and
  // may be repeated to learn of new limits.
  virtual absl::StatusOr<RecordLimits> Examine() = 0;

  // Fences every earlier producer with this id, and returns once its last transaction has ended,
  // one way or the other. An empty id gives an idempotent producer without transactions.
  virtual absl::StatusOr<std::unique_ptr<SinkProducer>> Connect(
      const std::string& transactional_id) = 0;

  // The committed markers of all lanes of all jobs, oldest first. Waits for the end of every
  // transaction that has written a marker before the call.
  virtual absl::StatusOr<std::vector<proto::KafkaMarker>> ReadMarkers() = 0;

  // The time-out of the next producer's transactions. It rises, up to a limit, whenever a quota has
  // made a transaction outlast it.
  virtual int64_t transaction_timeout_ms() const { return 0; }
};

// Connects nowhere yet. Once `stopping` is set, which must outlive it, calls soon fail.
std::unique_ptr<SinkBroker> MakeSinkBroker(const proto::KafkaSink& sink,
                                           const std::atomic<bool>& stopping);

// Examine, for a job that is being submitted: a missing topic or a wrong password is final.
absl::Status CheckSinkBroker(const proto::KafkaSink& sink);

}  // namespace weir::connectors::kafka
