#include "connectors/kafka/sink_broker.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include <absl/strings/numbers.h>

#include "common/base/text.h"
#include "common/time/clock.h"
#include "connectors/kafka/admin.h"
#include "connectors/kafka/handles.h"
#include "connectors/kafka/progress_topic.h"

namespace weir::connectors::kafka {
namespace {

constexpr const char* kBatchBytesKey = "message.max.bytes";

// An open transaction holds up the topic's readers, so its time is short until that proves too
// short.
constexpr int64_t kFirstTransactionMs = 30'000;
constexpr int64_t kLongestTransactionMs = 900'000;  // What brokers allow by default.

constexpr int64_t kUsualAheadMs = 3'600'000;

using Headers = Owned<rd_kafka_headers_t, rd_kafka_headers_destroy>;
using Topic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;

// A broker that is starting may deny a topic or a user that it will know in a moment.
absl::Status Passing(const absl::Status& status) {
  return IsPermanent(status) ? absl::UnavailableError(status.message()) : status;
}

// The least that any of `keys` is set to, if one is.
std::optional<int64_t> Least(const Properties& settings, std::initializer_list<const char*> keys) {
  std::optional<int64_t> least;
  for (const char* key : keys) {
    int64_t number = 0;
    if (!settings.contains(key) || !absl::SimpleAtoi(settings.at(key), &number)) continue;
    least = std::min(number, least.value_or(number));
  }
  return least;
}

RecordLimits LimitsOf(const proto::KafkaSink& sink, Properties topic) {
  RecordLimits limits = {.topic = Printable(sink.topic())};
  limits.presumed = topic.empty();
  if (limits.presumed && sink.presumes_limits()) limits.max_ahead_ms = kUsualAheadMs;
  limits.needs_key = topic["cleanup.policy"].find("compact") != std::string::npos;
  if (!limits.presumed && topic["message.timestamp.type"] != "LogAppendTime") {
    // Kafka 3.6 parted this setting in two, and falls back on it for a part that has no limit.
    const int64_t both_ms =
        Least(topic, {"message.timestamp.difference.max.ms"}).value_or(kMaxTime);
    const auto part = [&](const char* key) {
      const int64_t limit_ms = Least(topic, {key}).value_or(kMaxTime);
      return limit_ms == kMaxTime ? both_ms : limit_ms;
    };
    limits.max_ahead_ms = part("message.timestamp.after.max.ms");
    limits.max_behind_ms = part("message.timestamp.before.max.ms");
  }
  topic.insert(sink.properties().begin(), sink.properties().end());
  if (const auto bytes = Least(topic, {"max.message.bytes", kBatchBytesKey})) {
    // The bounds are librdkafka's.
    limits.max_batch_bytes = std::clamp<int64_t>(*bytes, 1000, 1'000'000'000);
  }
  return limits;
}

rd_kafka_vu_t BytesField(rd_kafka_vtype_t type, std::optional<std::string_view> bytes) {
  if (!bytes) return {type, {.mem = {}}};
  return {type, {.mem = {const_cast<char*>(bytes->data()), bytes->size()}}};
}

// Null if there are none.
Headers MakeHeaders(std::string_view encoded) {
  if (encoded.empty()) return nullptr;
  Headers headers(rd_kafka_headers_new(1));
  for (ByteReader reader(encoded); !reader.done();) {
    const std::optional<Record> header = ReadRecord(reader);
    if (!header || !header->key) break;
    rd_kafka_header_add(headers.get(), header->key->data(), std::ssize(*header->key),
                        header->value ? header->value->data() : nullptr,
                        header->value ? std::ssize(*header->value) : 0);
  }
  return headers;
}

class RealProducer final : public SinkProducer {
 public:
  // Raises `transaction_ms`, for the next producer, if a quota has made a transaction outlast it.
  RealProducer(std::unique_ptr<Client> client, const proto::KafkaSink& sink,
               const std::atomic<bool>& stopping, int64_t& transaction_ms)
      : client_(std::move(client)),
        sink_(sink),
        stopping_(stopping),
        transaction_ms_(transaction_ms),
        writing_("write to topic " + Printable(sink.topic())) {}

  absl::Status Open(const std::string& transactional_id) {
    WEIR_ASSIGN_OR_RETURN(rows_, Learn(sink_.topic()));
    if (transactional_id.empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(markers_, Learn(sink_.progress_topic()));
    return Await("take the transactional id " + Printable(transactional_id),
                 rd_kafka_init_transactions);
  }

  absl::Status Begin() override {
    began_ms_ = SystemClock().SteadyMs();
    const OwnedError error(rd_kafka_begin_transaction(client_->handle()));
    return error ? Failure(writing_, *error) : absl::OkStatus();
  }

  absl::Status Produce(std::string_view records) override {
    for (ByteReader reader(records); !reader.done();) {
      const std::optional<Record> record = ReadRecord(reader);
      if (!record) return Damaged("cannot {}: the stored rows are cut short", writing_);
      WEIR_RETURN_IF_ERROR(Enqueue(rows_, *record));
    }
    return absl::OkStatus();
  }

  absl::Status Mark(const proto::KafkaMarker& marker) override {
    const std::string key = fmt::format("{}/{}", marker.transactional_id(), marker.lineage());
    const std::string value = marker.SerializeAsString();
    return Enqueue(markers_, {.key = key, .value = value, .slot = 0});
  }

  absl::Status Flush() override {
    Patience patience(stopping_);
    int queued = rd_kafka_outq_len(client_->handle());
    while (rd_kafka_flush(client_->handle(), Patience::kSliceMs) &&
           client_->delivery_error() == 0) {
      const int left = rd_kafka_outq_len(client_->handle());
      if (left < std::exchange(queued, left)) patience.Renew();
      if (patience.lasts()) continue;
      const absl::Status cause = client_->RequestFailure(writing_, RD_KAFKA_RESP_ERR__TIMED_OUT);
      return IsStillQueued(cause) ? cause : absl::DeadlineExceededError(cause.message());
    }
    const int error = client_->delivery_error();
    return error != 0 ? Failure(writing_, error) : absl::OkStatus();
  }

  absl::Status Commit() override {
    // librdkafka asks again, unseen, after it has lost a connection.
    const int lost_before = client_->lost_connections();
    WEIR_RETURN_IF_ERROR(Await("commit a transaction", rd_kafka_commit_transaction));
    if (client_->lost_connections() == lost_before) return absl::OkStatus();
    return Unavailable("a connection to Kafka broke during a commit");
  }

 private:
  struct Target {
    Topic topic;
    int32_t partitions = 0;
  };

  absl::Status Failure(std::string_view doing, const rd_kafka_error_t& error) {
    return Failure(doing, rd_kafka_error_code(&error), rd_kafka_error_string(&error));
  }

  // After it, the producer is of no further use.
  absl::Status Failure(std::string_view doing, int error, const char* detail = nullptr) {
    const absl::Status status = client_->RequestFailure(doing, error, detail);
    if (client_->was_throttled() && SystemClock().SteadyMs() - began_ms_ > transaction_ms_ / 2) {
      transaction_ms_ = std::min(4 * transaction_ms_, kLongestTransactionMs);
    }
    switch (error) {
      case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
      case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
      case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
      case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        return absl::FailedPreconditionError(status.message());
      default:
        return absl::UnavailableError(status.message());
    }
  }

  // A producer that has not asked about a topic takes a second over its first record.
  absl::StatusOr<Target> Learn(const std::string& name) {
    Topic topic(rd_kafka_topic_new(client_->handle(), name.c_str(), nullptr));
    if (!topic) return Invalid("the sink's properties do not suit topic {}", Printable(name));
    const absl::StatusOr<Catalog> catalog = AwaitTopic(*client_, name);
    WEIR_RETURN_IF_ERROR(Passing(catalog.status()));
    return Target{std::move(topic), std::max(static_cast<int32_t>(catalog->partitions.size()), 1)};
  }

  absl::Status Enqueue(const Target& target, const Record& record) {
    const int32_t partition =
        record.slot < 0 ? RD_KAFKA_PARTITION_UA : record.slot % target.partitions;
    fields_.assign({{RD_KAFKA_VTYPE_RKT, {.rkt = target.topic.get()}},
                    {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
                    {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
                    {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = record.timestamp_ms}},
                    BytesField(RD_KAFKA_VTYPE_KEY, record.key),
                    BytesField(RD_KAFKA_VTYPE_VALUE, record.value)});
    Headers headers = MakeHeaders(record.headers);
    if (headers) fields_.push_back({RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}});
    if (const OwnedError error{
            rd_kafka_produceva(client_->handle(), fields_.data(), fields_.size())}) {
      return Failure(writing_, *error);
    }
    std::ignore = headers.release();  // The message has them now.
    return absl::OkStatus();
  }

  // The one wait that is not cut into slices. librdkafka offers to resume these calls, but then
  // takes the result of one step for that of another: it may abort, or report a commit that is not
  // done.
  absl::Status Await(std::string_view doing, rd_kafka_error_t* (*call)(rd_kafka_t*, int)) {
    if (stopping_) return absl::CancelledError("the task is stopping");
    const OwnedError error(call(client_->handle(), Patience::kWholeMs));
    return error ? Failure(doing, *error) : absl::OkStatus();
  }

  const std::unique_ptr<Client> client_;
  const proto::KafkaSink& sink_;
  const std::atomic<bool>& stopping_;
  int64_t& transaction_ms_;
  const std::string writing_;
  int64_t began_ms_ = SystemClock().SteadyMs();
  Target rows_;
  Target markers_;
  std::vector<rd_kafka_vu_t> fields_;
};

class RealBroker final : public SinkBroker {
 public:
  RealBroker(proto::KafkaSink sink, const std::atomic<bool>& stopping)
      : sink_(std::move(sink)), stopping_(stopping) {
    place_.set_brokers(sink_.brokers());
    *place_.mutable_properties() = sink_.properties();
    place_.mutable_properties()->erase(kBatchBytesKey);
  }

  absl::StatusOr<RecordLimits> Examine() override {
    absl::StatusOr<RecordLimits> limits = ExamineStrictly();
    if (limits.ok() || absl::IsInvalidArgument(limits.status())) return limits;
    return Passing(limits.status());
  }

  absl::StatusOr<RecordLimits> ExamineStrictly() {
    for (const auto& [key, value] : sink_.properties()) {
      WEIR_RETURN_IF_ERROR(CheckSinkProperty(key, value));
    }
    const bool transactional = sink_.delivery() == proto::KafkaSink::EXACTLY_ONCE;
    // This id is never taken. It makes librdkafka judge the properties as it will later.
    WEIR_ASSIGN_OR_RETURN(const auto client, NewProducer(transactional ? "weir" : ""));
    WEIR_RETURN_IF_ERROR(client->Reach(Patience(stopping_)));
    WEIR_ASSIGN_OR_RETURN(const Catalog catalog, AwaitTopic(*client, sink_.topic()));
    WEIR_ASSIGN_OR_RETURN(const Properties settings,
                          TopicSettings(*client, sink_.topic(), Patience(stopping_)));
    if (transactional) WEIR_RETURN_IF_ERROR(progress_.Ensure(catalog.replicas, settings));
    RecordLimits limits = LimitsOf(sink_, settings);
    batch_bytes_ = limits.max_batch_bytes;
    return limits;
  }

  absl::StatusOr<std::unique_ptr<SinkProducer>> Connect(const std::string& id) override {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Client> client, NewProducer(id));
    WEIR_RETURN_IF_ERROR(Passing(client->Reach(Patience(stopping_))));
    auto producer =
        std::make_unique<RealProducer>(std::move(client), sink_, stopping_, transaction_ms_);
    WEIR_RETURN_IF_ERROR(producer->Open(id));
    return producer;
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadMarkers() override {
    auto markers = progress_.Read();
    return markers.ok() ? std::move(markers) : Passing(markers.status());
  }

  int64_t transaction_timeout_ms() const override { return transaction_ms_; }

 private:
  absl::StatusOr<std::unique_ptr<Client>> NewProducer(const std::string& transactional_id) const {
    Properties tuning = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"},
        {kBatchBytesKey, std::to_string(batch_bytes_)},
        // The sink bounds what it queues.
        {"queue.buffering.max.messages", "10000000"},
    };
    if (!transactional_id.empty()) {
      tuning.insert({{"transactional.id", transactional_id},
                     {"transaction.timeout.ms", std::to_string(transaction_ms_)}});
    }
    return Client::Create(place_, std::move(tuning), Client::Role::kProducer);
  }

  const proto::KafkaSink sink_;
  const std::atomic<bool>& stopping_;
  proto::KafkaSource place_;  // The same cluster, as a Client wants it described.
  const ProgressTopic progress_{place_, sink_.progress_topic(), stopping_};
  size_t batch_bytes_ = RecordLimits().max_batch_bytes;
  int64_t transaction_ms_ = kFirstTransactionMs;
};

}  // namespace

std::unique_ptr<SinkBroker> MakeSinkBroker(const proto::KafkaSink& sink,
                                           const std::atomic<bool>& stopping) {
  return std::make_unique<RealBroker>(sink, stopping);
}

absl::Status CheckSinkBroker(const proto::KafkaSink& sink) {
  const std::atomic<bool> stopping = false;
  WEIR_ASSIGN_OR_RETURN(const RecordLimits limits, RealBroker(sink, stopping).ExamineStrictly());
  if (!limits.needs_key || !sink.key_columns().empty()) return absl::OkStatus();
  return Invalid("topic {} is compacted, so the sink needs {}", Printable(sink.topic()),
                 sink.value_columns().empty() ? "a `key`" : "'key.format' and 'key.fields'");
}

}  // namespace weir::connectors::kafka
