#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/base/thread_annotations.h>

#include "common/base/secrets.h"
#include "common/base/status.h"
#include "common/time/clock.h"
#include "connectors/kafka/properties.h"
#include "connectors/kafka/spec.h"

struct rd_kafka_s;

namespace weir::connectors::kafka {

struct Partition {
  std::string topic;
  int32_t number = 0;

  // "views partition 0".
  std::string name() const { return fmt::format("{} partition {}", topic, number); }

  friend auto operator<=>(const Partition&, const Partition&) = default;
};

// An offset always names the next record to read.
using Offsets = std::map<Partition, int64_t>;

// Where to go on reading a partition.
struct Position {
  int64_t offset = 0;
  // Of the record before it. With this, the broker can tell that its log has since been cut there.
  std::optional<int32_t> leader_epoch;
};
using Positions = std::map<Partition, Position>;

// What a cluster has of the topics that were asked for.
struct Catalog {
  std::vector<Partition> partitions;
  std::vector<Partition> leaderless;       // Those among `partitions` that cannot be read for now.
  std::map<std::string, int32_t> leaders;  // For each topic, a broker that leads some of it.
  int replicas = 0;                        // The most that any partition has.
  absl::Status trouble;                    // Of the first topic that is missing or forbidden.
};

// How long to go on waiting for a broker. Waits are cut into slices, and can end between them.
class Patience {
 public:
  static constexpr int kWholeMs = 4000;
  static constexpr int kSliceMs = 100;

  Patience() = default;
  explicit Patience(const std::atomic<bool>& stopping) : stopping_(&stopping) {}

  void Renew() { since_ms_ = SystemClock().SteadyMs(); }
  bool lasts() const {
    return (stopping_ == nullptr || !*stopping_) && SystemClock().SteadyMs() < since_ms_ + kWholeMs;
  }

 private:
  const std::atomic<bool>* stopping_ = nullptr;
  int64_t since_ms_ = SystemClock().SteadyMs();
};

// A librdkafka consumer that never joins its group, or a producer. Its log goes to ours, and its
// failures name the brokers and the cause, but no secret.
//
// One thread makes the calls that wait and calls ServeEvents. Another may use Assign, Unassign,
// Consumed, FetchedEnd, Explain and handle() meanwhile.
class Client {
 public:
  // Two times that ListOffsets understands beside real ones.
  static constexpr int64_t kEarliest = -2;
  static constexpr int64_t kLatest = -1;

  enum class Role { kConsumer, kProducer };

  // Returns at once. The source's own `properties` override `tuning`.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const proto::KafkaSource& source,
                                                        Properties tuning = {},
                                                        Role role = Role::kConsumer);

  // Can take seconds if a commit is under way. Queues and messages must be gone by now.
  ~Client();

  // These wait for the network. The first only connects, which the others wait for in one piece.
  absl::Status Reach(const Patience& patience);
  absl::StatusOr<Catalog> ListTopic(const std::string& topic);
  absl::StatusOr<Catalog> ListTopics(const std::function<bool(const std::string&)>& wanted);
  // The first offset at or after `time_ms`. A partition that has none is left out.
  absl::StatusOr<Offsets> ListOffsets(const std::vector<Partition>& partitions, int64_t time_ms);
  // A partition for which the group has committed nothing is left out.
  absl::StatusOr<Offsets> ListCommitted(const std::vector<Partition>& partitions);

  // Start and stop fetching into each partition's own queue.
  absl::Status Assign(const Positions& positions);
  absl::Status Unassign(const Partition& partition);

  // Has the brokers say whether their logs were cut before positions that have just been assigned,
  // and voids what was fetched meanwhile. Later cuts are noticed without it.
  absl::Status Validate(const Positions& positions);

  // After the last record that was taken from its queue, or the last marker of a transaction.
  Position Consumed(const Partition& partition) const;

  // The end of the partition as of the latest fetch, open transactions included; or negative.
  int64_t FetchedEnd(const Partition& partition) const;

  // `done` is called from ServeEvents, or at once. Only one commit may be under way.
  void StartCommit(const Positions& positions, std::function<void(absl::Status)> done);

  // Takes in librdkafka's news without waiting. True if a connection failed since the last call.
  bool ServeEvents();

  // Makes a text from librdkafka fit for a message.
  std::string Explain(std::string_view text) const;

  // Explains one of librdkafka's error codes: "cannot `doing` in Kafka at ...". `detail` is
  // what the broker said beside it, or null. ResourceExhausted means that a quota is the cause.
  absl::Status RequestFailure(std::string_view doing, int error, const char* detail = nullptr);

  // Whether a broker has lately said that it will not listen for a while, because of a quota.
  bool throttled() const { return SystemClock().SteadyMs() < throttled_until_ms_; }
  bool was_throttled() const { return throttled_until_ms_ != kMinTime; }

  // The code of the first record that a producer could not deliver, or zero.
  int delivery_error() const { return delivery_error_; }

  // Rises whenever a connection fails, even one that librdkafka makes anew without telling.
  int lost_connections() const { return lost_connections_; }

  rd_kafka_s* handle() const { return handle_; }

 private:
  struct Callbacks;

  explicit Client(const proto::KafkaSource& source);

  absl::Status Open(const Properties& properties, Role role);
  absl::StatusOr<Catalog> FetchCatalog(const char* only_topic,
                                       const std::function<bool(const std::string&)>& wanted);
  absl::Status TopicFailure(const std::string& topic, int error) const;
  void Log(int level, const std::string& facility, std::string_view text);

  const std::string brokers_;  // As the job spells them.
  const std::string group_;
  const bool debugging_;
  Secrets secrets_;
  rd_kafka_s* handle_ = nullptr;

  // Why a connection last failed, unless a request has succeeded since.
  std::string connection_error_;
  bool rejected_ = false;  // That failure was one of authentication or of the TLS handshake.
  bool connection_failed_ = false;
  std::function<void(absl::Status)> commit_done_;
  int delivery_error_ = 0;
  int64_t throttled_until_ms_ = kMinTime;
  std::atomic<int> lost_connections_ = 0;

  std::mutex log_mutex_;
  std::map<std::string, int64_t> quiet_until_ms_ ABSL_GUARDED_BY(log_mutex_);  // By facility.
};

}  // namespace weir::connectors::kafka
