// The exactly-once protocol of the Kafka sink, without threads, storage or librdkafka.
//
// Rows are sealed into chunks, which checkpoints hold until they are known to be committed. A chunk
// is sent only after a checkpoint that holds it is complete, in one transaction with a marker that
// names it. So whoever fences the earlier producers and then reads the marker knows what is left to
// send. A lane is such a sequence of chunks with its transactional id. See docs/kafka.md.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/sink_broker.h"
#include "connectors/kafka/spec.h"
#include "connectors/sink.h"

namespace weir::connectors::kafka {

// Which chunks one subtask holds, and which of them may be sent. Not thread-safe.
//
// Subtask i adds to lane i. It also takes over each restored lane j for which j % count is i.
class Ledger {
 public:
  struct Backlog {
    int64_t chunks = 0;
    int64_t bytes = 0;
  };

  explicit Ledger(const SinkContext& context);

  // No earlier checkpoint can hold the chunks that are added now.
  CheckpointId next_checkpoint() const { return next_checkpoint_; }

  // Gives `chunk` its number and token.
  void Add(proto::KafkaChunk chunk, int64_t bytes);

  proto::SinkState Prepare(CheckpointId id);
  void Complete(CheckpointId id);

  // The lanes, with only the chunks that may be sent.
  std::vector<proto::KafkaLane> Due() const;

  // Takes back what Due gave, and forgets the chunks that have been committed since.
  void Advance(const std::vector<proto::KafkaLane>& lanes);

  // Restored chunks count as those of checkpoint zero.
  bool HasCommitted(CheckpointId id) const { return held_.empty() || held_.front().since > id; }

  // What was due before the latest completion already. Only Kafka can be holding that up.
  Backlog Overdue() const;

  int64_t InlineBytes() const;

 private:
  struct Held {
    size_t lane;
    proto::KafkaChunk chunk;
    int64_t bytes;
    CheckpointId since;
  };

  std::vector<proto::KafkaLane> Holding(CheckpointId up_to) const;

  JobId job_;
  std::vector<proto::KafkaLane> lanes_;  // Without their chunks.
  size_t own_lane_ = 0;
  int64_t last_number_ = 0;  // In the own lane.
  std::deque<Held> held_;    // In the order of `since`.
  CheckpointId next_checkpoint_{1};
  CheckpointId completed_;
  CheckpointId completed_before_;
};

// Brings Kafka into line with a set of lanes, which must be the same in each call. Not thread-safe.
class LaneSender {
 public:
  // Gives the records to send for a chunk.
  using Load = std::function<absl::StatusOr<std::string>(const proto::KafkaChunk&)>;

  // `context` and `broker` must outlive it.
  LaneSender(const SinkContext& context, bool job_ended, SinkBroker& broker, Load load);

  // Opens the lanes if they are not open, and otherwise commits one chunk if there is one. Takes
  // what is committed out of `lanes`, even on failure. Call it again after a failure, unless that
  // IsPermanent or is Aborted, which means that a newer attempt has taken over.
  absl::Status Step(std::vector<proto::KafkaLane>& lanes);

  // Only ends whatever transactions the lanes have open.
  absl::Status Fence(const std::vector<proto::KafkaLane>& lanes);

 private:
  struct Transaction {
    size_t lane;
    std::optional<proto::KafkaMarker> marker;  // Until it is queued.
  };

  absl::Status Open(std::vector<proto::KafkaLane>& lanes);
  absl::Status CheckOwner(const proto::KafkaMarker& newest) const;
  absl::Status Reconcile(const proto::KafkaMarker* marker, proto::KafkaLane& lane) const;
  absl::Status CheckLaterLanes(const proto::KafkaMarker& own,
                               const std::vector<proto::KafkaMarker>& markers) const;
  absl::Status SendNext(std::vector<proto::KafkaLane>& lanes);
  absl::Status Begin(size_t lane, std::string_view records, proto::KafkaMarker marker);
  absl::Status Conclude();
  proto::KafkaMarker Marker(const proto::KafkaLane& lane, int64_t number, uint64_t token) const;
  std::string IdOf(const proto::KafkaLane& lane) const;

  const SinkContext& context_;
  const bool job_ended_;
  SinkBroker& broker_;
  const Load load_;
  std::vector<std::unique_ptr<SinkProducer>> producers_;  // One for each lane, while they are open.
  // The one that has begun. It outlasts a step that ran out of patience, since beginning again
  // would send everything again to a broker that is slow already.
  std::optional<Transaction> transaction_;
  bool claimed_ = false;  // Every lane has had a marker from us.
};

bool HasPending(const std::vector<proto::KafkaLane>& lanes);

// For a job that has ended: commits the restored chunks of every subtask, and ends every open
// transaction.
absl::Status SettleLanes(const SinkContext& context, SinkBroker& broker, LaneSender::Load load);

}  // namespace weir::connectors::kafka
