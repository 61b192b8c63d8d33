#include "connectors/kafka/sink_broker.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <tuple>
#include <utility>

#include <absl/strings/numbers.h>
#include <librdkafka/rdkafka.h>

#include "common/base/text.h"
#include "common/time/clock.h"
#include "connectors/kafka/client.h"

namespace weir::kafka {
namespace {

constexpr int kSliceMs = 100;  // Waits are cut into slices, so that a task can stop between them.
constexpr int kNewTopicSlices = 20;
constexpr int64_t kDefaultBatchBytes = 1'000'000;
constexpr const char* kBatchBytesKey = "message.max.bytes";

template <auto destroy>
struct Destroyer {
  void operator()(auto* object) const { destroy(object); }
};
using AdminEvent = std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>>;
using Error = std::unique_ptr<rd_kafka_error_t, Destroyer<rd_kafka_error_destroy>>;
using Headers = std::unique_ptr<rd_kafka_headers_t, Destroyer<rd_kafka_headers_destroy>>;
using Message = std::unique_ptr<rd_kafka_message_t, Destroyer<rd_kafka_message_destroy>>;
using Queue = std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>>;
using Topic = std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>>;

// How long to go on waiting for a broker.
class Patience {
 public:
  explicit Patience(const std::atomic<bool>& stopping) : stopping_(stopping) { Renew(); }

  void Renew() { end_ms_ = SystemClock().SteadyMs() + Client::kPatienceMs; }
  bool lasts() const { return !stopping_ && SystemClock().SteadyMs() < end_ms_; }

 private:
  const std::atomic<bool>& stopping_;
  int64_t end_ms_ = 0;
};

// A broker that is starting may deny a topic or a user that it will know in a moment.
absl::Status Passing(const absl::Status& status) {
  return status.ok() ? status : absl::UnavailableError(status.message());
}

absl::Status Failure(Client& client, std::string_view doing, int error) {
  absl::Status status = client.RequestFailure(doing, error);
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
      return Passing(status);
  }
}

// Returns once the client has a connection, which most other calls wait for in one piece.
absl::Status Reach(Client& client, const Patience& patience) {
  while (patience.lasts()) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const auto error = rd_kafka_metadata(client.handle(), 0, nullptr, &metadata, kSliceMs);
    if (!error) rd_kafka_metadata_destroy(metadata);
    if (error != RD_KAFKA_RESP_ERR__TRANSPORT) return absl::OkStatus();
  }
  return client.RequestFailure("connect", RD_KAFKA_RESP_ERR__TRANSPORT);
}

// A topic that has just been made takes a moment to show.
absl::StatusOr<Catalog> AwaitTopic(Client& client, const std::string& topic) {
  for (int slice = 1;; ++slice) {
    WEIR_ASSIGN_OR_RETURN(Catalog catalog, client.ListTopic(topic));
    if (catalog.trouble.ok()) return catalog;
    if (slice == kNewTopicSlices) return catalog.trouble;
    std::this_thread::sleep_for(std::chrono::milliseconds(kSliceMs));
  }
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
  RealProducer(std::unique_ptr<Client> client, const proto::KafkaSink& sink,
               const std::atomic<bool>& stopping)
      : client_(std::move(client)),
        sink_(sink),
        stopping_(stopping),
        writing_("write to topic " + Printable(sink.topic())) {}

  absl::Status Open(const std::string& transactional_id) {
    WEIR_ASSIGN_OR_RETURN(rows_, Learn(sink_.topic()));
    if (transactional_id.empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(markers_, Learn(sink_.progress_topic()));
    return Await("take the transactional id " + Printable(transactional_id),
                 rd_kafka_init_transactions);
  }

  absl::Status Begin() override {
    const Error error(rd_kafka_begin_transaction(client_->handle()));
    return error ? Failure(*client_, writing_, rd_kafka_error_code(error.get())) : absl::OkStatus();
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
    while (rd_kafka_flush(client_->handle(), kSliceMs) && client_->delivery_error() == 0) {
      const int left = rd_kafka_outq_len(client_->handle());
      if (left < std::exchange(queued, left)) patience.Renew();
      if (patience.lasts()) continue;
      return absl::DeadlineExceededError(
          client_->RequestFailure(writing_, RD_KAFKA_RESP_ERR__TIMED_OUT).message());
    }
    const int error = client_->delivery_error();
    return error != 0 ? Failure(*client_, writing_, error) : absl::OkStatus();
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
    if (const Error error{rd_kafka_produceva(client_->handle(), fields_.data(), fields_.size())}) {
      return Failure(*client_, writing_, rd_kafka_error_code(error.get()));
    }
    std::ignore = headers.release();  // The message has them now.
    return absl::OkStatus();
  }

  // The one wait that is not cut into slices. librdkafka offers to resume these calls, but then
  // takes the result of one step for that of another: it may abort, or report a commit that is not
  // done.
  absl::Status Await(std::string_view doing, rd_kafka_error_t* (*call)(rd_kafka_t*, int)) {
    if (stopping_) return absl::CancelledError("the task is stopping");
    const Error error(call(client_->handle(), Client::kPatienceMs));
    return error ? Failure(*client_, doing, rd_kafka_error_code(error.get())) : absl::OkStatus();
  }

  const std::unique_ptr<Client> client_;
  const proto::KafkaSink& sink_;
  const std::atomic<bool>& stopping_;
  const std::string writing_;
  Target rows_;
  Target markers_;
  std::vector<rd_kafka_vu_t> fields_;
};

class RealBroker final : public SinkBroker {
 public:
  RealBroker(proto::KafkaSink sink, const std::atomic<bool>& stopping)
      : sink_(std::move(sink)), stopping_(stopping) {
    place_.set_brokers(sink_.brokers());
    place_.set_group("weir");  // librdkafka wants one, though nothing is committed to it.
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
    WEIR_RETURN_IF_ERROR(Reach(*client, Patience(stopping_)));
    WEIR_RETURN_IF_ERROR(AwaitTopic(*client, sink_.topic()).status());
    WEIR_ASSIGN_OR_RETURN(Properties topic, Describe(*client, sink_.topic()));
    if (transactional) WEIR_RETURN_IF_ERROR(EnsureProgressTopic());
    batch_bytes_ = BatchBytes(topic["max.message.bytes"]);
    return RecordLimits{.max_batch_bytes = static_cast<size_t>(batch_bytes_),
                        .needs_key = topic["cleanup.policy"].find("compact") != std::string::npos};
  }

  absl::StatusOr<std::unique_ptr<SinkProducer>> Connect(const std::string& id) override {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Client> client, NewProducer(id));
    WEIR_RETURN_IF_ERROR(Passing(Reach(*client, Patience(stopping_))));
    auto producer = std::make_unique<RealProducer>(std::move(client), sink_, stopping_);
    WEIR_RETURN_IF_ERROR(producer->Open(id));
    return producer;
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadMarkers() override {
    auto markers = ReadProgressTopic();
    return markers.ok() ? std::move(markers) : Passing(markers.status());
  }

 private:
  absl::StatusOr<std::unique_ptr<Client>> NewProducer(const std::string& transactional_id) const {
    Properties tuning = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"},
        {kBatchBytesKey, std::to_string(batch_bytes_)},
        // The sink bounds what it queues.
        {"queue.buffering.max.messages", "10000000"},
        {"retry.backoff.ms", "20"},
    };
    if (!transactional_id.empty()) {
      tuning.insert({{"transactional.id", transactional_id}, {"transaction.timeout.ms", "30000"}});
    }
    return Client::Create(place_, std::move(tuning), Client::Role::kProducer);
  }

  absl::StatusOr<std::unique_ptr<Client>> NewReader(const std::string& isolation) const {
    WEIR_ASSIGN_OR_RETURN(
        std::unique_ptr<Client> client,
        Client::Create(place_, {{"isolation.level", isolation}, {"fetch.wait.max.ms", "10"}}));
    WEIR_RETURN_IF_ERROR(Reach(*client, Patience(stopping_)));
    return client;
  }

  // The lower of the topic's limit and the sink's own, as far as they are known.
  int64_t BatchBytes(const std::string& topic_limit) const {
    int64_t least = INT64_MAX;
    const auto heed = [&](const std::string& text) {
      if (int64_t bytes = 0; absl::SimpleAtoi(text, &bytes)) least = std::min(least, bytes);
    };
    heed(topic_limit);
    if (sink_.properties().contains(kBatchBytesKey)) heed(sink_.properties().at(kBatchBytesKey));
    // The bounds are librdkafka's.
    return least == INT64_MAX ? kDefaultBatchBytes
                              : std::clamp<int64_t>(least, 1000, 1'000'000'000);
  }

  absl::StatusOr<AdminEvent> Administer(Client& client, std::string_view doing,
                                        const std::function<void(rd_kafka_queue_t*)>& ask) const {
    const Queue answers(rd_kafka_queue_new(client.handle()));
    ask(answers.get());
    for (const Patience patience(stopping_); patience.lasts();) {
      AdminEvent answer(rd_kafka_queue_poll(answers.get(), kSliceMs));
      if (!answer) continue;
      const rd_kafka_resp_err_t error = rd_kafka_event_error(answer.get());
      if (error) return client.RequestFailure(doing, error);
      return answer;
    }
    return client.RequestFailure(doing, RD_KAFKA_RESP_ERR__TIMED_OUT);
  }

  // A topic's settings. None if this user may not see them.
  absl::StatusOr<Properties> Describe(Client& client, const std::string& topic) const {
    const auto ask = [&](rd_kafka_queue_t* answers) {
      auto* request = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
      rd_kafka_DescribeConfigs(client.handle(), &request, 1, nullptr, answers);
      rd_kafka_ConfigResource_destroy(request);
    };
    WEIR_ASSIGN_OR_RETURN(const AdminEvent answer, Administer(client, "describe a topic", ask));
    size_t count = 0;
    const auto** resources = rd_kafka_DescribeConfigs_result_resources(answer.get(), &count);
    Properties settings;
    if (count == 0) return settings;
    const auto** entries = rd_kafka_ConfigResource_configs(resources[0], &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (value != nullptr) settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
    return settings;
  }

  absl::Status EnsureProgressTopic() const {
    // A producer's mere question could make the topic spring up, with the wrong settings.
    WEIR_ASSIGN_OR_RETURN(const auto client, NewReader("read_committed"));
    const std::string& topic = sink_.progress_topic();
    WEIR_ASSIGN_OR_RETURN(const Catalog catalog, client->ListTopic(topic));
    if (absl::IsNotFound(catalog.trouble)) WEIR_RETURN_IF_ERROR(CreateProgressTopic(*client));
    if (!catalog.trouble.ok()) WEIR_RETURN_IF_ERROR(AwaitTopic(*client, topic).status());
    WEIR_ASSIGN_OR_RETURN(const Properties settings, Describe(*client, topic));
    const auto policy = settings.find("cleanup.policy");
    if (policy == settings.end() || policy->second == "compact") return absl::OkStatus();
    return Unmet(
        "the progress topic {} has cleanup.policy={}, so Kafka would delete the record of what is "
        "committed; set it to compact",
        Printable(topic), Printable(policy->second));
  }

  absl::Status CreateProgressTopic(Client& client) const {
    const std::string& topic = sink_.progress_topic();
    const std::string doing = "create the progress topic " + Printable(topic);
    const auto ask = [&](rd_kafka_queue_t* answers) {
      rd_kafka_NewTopic_t* request = rd_kafka_NewTopic_new(topic.c_str(), 1, -1, nullptr, 0);
      rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
      // The newest segment is never compacted, and every recovery reads it.
      rd_kafka_NewTopic_set_config(request, "segment.bytes", "1048576");
      rd_kafka_CreateTopics(client.handle(), &request, 1, nullptr, answers);
      rd_kafka_NewTopic_destroy(request);
    };
    WEIR_ASSIGN_OR_RETURN(const AdminEvent answer, Administer(client, doing, ask));
    size_t count = 0;
    const auto** results = rd_kafka_CreateTopics_result_topics(answer.get(), &count);
    const auto error = count > 0 ? rd_kafka_topic_result_error(results[0]) : rd_kafka_resp_err_t{};
    if (!error || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return absl::OkStatus();
    return client.RequestFailure(doing, error);
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadProgressTopic() const {
    const Partition partition = {sink_.progress_topic(), 0};
    // For a reader of committed records the end is wherever any lane has a transaction open.
    WEIR_ASSIGN_OR_RETURN(const auto scout, NewReader("read_uncommitted"));
    WEIR_ASSIGN_OR_RETURN(Offsets end, scout->ListOffsets({partition}, Client::kLatest));
    WEIR_ASSIGN_OR_RETURN(const auto reader, NewReader("read_committed"));
    WEIR_ASSIGN_OR_RETURN(Offsets next, reader->ListOffsets({partition}, Client::kEarliest));
    WEIR_RETURN_IF_ERROR(reader->Assign(partition, next[partition]));
    return ReadRange(*reader, next[partition], end[partition]);
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadRange(Client& reader, int64_t next,
                                                            int64_t end) const {
    const std::string topic = Printable(sink_.progress_topic());
    std::vector<proto::KafkaMarker> markers;
    for (Patience patience(stopping_); next < end;) {
      if (!patience.lasts()) {
        return Unavailable(
            "the progress topic {} cannot be read past offset {}, most likely until another job's "
            "open transaction ends or times out",
            topic, next);
      }
      const Message message(rd_kafka_consumer_poll(reader.handle(), kSliceMs));
      if (!message || message->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) continue;
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        next = message->offset;
        continue;
      }
      if (message->err) return reader.RequestFailure("read topic " + topic, message->err);
      patience.Renew();
      next = message->offset + 1;
      proto::KafkaMarker marker;
      if (marker.ParseFromArray(message->payload, static_cast<int>(message->len))) {
        markers.push_back(std::move(marker));
      }
    }
    return markers;
  }

  const proto::KafkaSink sink_;
  const std::atomic<bool>& stopping_;
  proto::KafkaSource place_;  // The same cluster, as a Client wants it described.
  int64_t batch_bytes_ = kDefaultBatchBytes;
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
  return Invalid("topic {} is compacted, so the sink needs a `key` (a table, 'key.format')",
                 Printable(sink.topic()));
}

}  // namespace weir::kafka
