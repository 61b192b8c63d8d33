#include "connectors/kafka/client.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "connectors/kafka/handles.h"

namespace weir::connectors::kafka {
namespace {

constexpr int64_t kLogQuietMs = 60'000;

// librdkafka's work on a list of partitions grows with the square of its length.
constexpr size_t kPartitionsPerRequest = 200;

using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

PartitionList ToList(const Positions& positions) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(positions.size())));
  for (const auto& [partition, position] : positions) {
    rd_kafka_topic_partition_t* const entry =
        rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number);
    entry->offset = position.offset;
    rd_kafka_topic_partition_set_leader_epoch(entry, position.leader_epoch.value_or(-1));
  }
  return list;
}

PartitionList ToList(std::span<const Partition> partitions, int64_t offset) {
  Positions positions;
  for (const Partition& partition : partitions) positions[partition] = {offset};
  return ToList(positions);
}

Offsets FromList(const rd_kafka_topic_partition_list_t& list) {
  Offsets offsets;
  for (const auto& entry : std::span(list.elems, list.cnt)) {
    if (entry.offset >= 0) offsets[{entry.topic, entry.partition}] = entry.offset;
  }
  return offsets;
}

// The error of a whole request, or else the first among its partitions.
rd_kafka_resp_err_t FirstError(rd_kafka_resp_err_t error,
                               const rd_kafka_topic_partition_list_t* list) {
  for (int i = 0; !error && list != nullptr && i < list->cnt; ++i) error = list->elems[i].err;
  return error;
}

const char* Spell(int error) { return rd_kafka_err2str(static_cast<rd_kafka_resp_err_t>(error)); }

absl::Status ToStatus(rd_kafka_error_t* result, std::string_view doing) {
  const OwnedError error(result);
  if (!error) return absl::OkStatus();
  return Unavailable("cannot {} Kafka: {}", doing, rd_kafka_error_string(error.get()));
}

Properties DefaultProperties() {
  return {
      {"client.id", "weir"},
      {"check.crcs", "true"},
      {"enable.metrics.push", "false"},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      // The first also spaces out the connections of a new client, and so delays a recovery.
      {"reconnect.backoff.ms", "20"},
      {"reconnect.backoff.max.ms", "1000"},
      {"fetch.error.backoff.ms", "100"},
      {"retry.backoff.ms", "20"},
      // With no group to join, this is only how long a commit waits for the group's coordinator.
      {"session.timeout.ms", "10000"},
  };
}

}  // namespace

struct Client::Callbacks {
  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
    static_cast<Client*>(rd_kafka_opaque(handle))->Log(level, facility, text);
  }

  static void OnError(rd_kafka_t* /*handle*/, int error, const char* reason, void* opaque) {
    Client& client = *static_cast<Client*>(opaque);
    client.connection_failed_ = true;
    if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;  // The causes came before it.
    // Without timings and counts, a lasting failure reads the same each time.
    const std::string_view text = reason;
    client.connection_error_ = client.Explain(text.substr(0, text.rfind(" (after ")));
    client.rejected_ =
        error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL;
  }

  static void OnThrottle(rd_kafka_t* /*handle*/, const char* /*broker*/, int32_t /*id*/,
                         int span_ms, void* opaque) {
    if (span_ms <= 0) return;
    // A request that had to wait through it has its usual time after that.
    int64_t& until_ms = static_cast<Client*>(opaque)->throttled_until_ms_;
    until_ms = std::max(until_ms, SystemClock().SteadyMs() + span_ms + Patience::kWholeMs);
  }

  static void OnDelivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
    Client& client = *static_cast<Client*>(opaque);
    if (client.delivery_error_ == 0) client.delivery_error_ = message->err;
  }

  static void OnCommit(rd_kafka_t* /*handle*/, rd_kafka_resp_err_t error,
                       rd_kafka_topic_partition_list_t* offsets, void* opaque) {
    Client& client = *static_cast<Client*>(opaque);
    error = FirstError(error, offsets);
    absl::Status status;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID) {
      status = Unmet("other consumers are using that group");
    } else if (error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) {
      status = Unmet("{}", Spell(error));
    } else if (error) {
      status = Unavailable("{}", Spell(error));
    }
    if (const auto done = std::exchange(client.commit_done_, nullptr)) {
      done(Annotate(status, fmt::format("cannot commit offsets to Kafka group {}", client.group_)));
    }
  }
};

Client::Client(const proto::KafkaSource& source)
    : brokers_(Printable(source.brokers())),
      group_(Printable(source.group())),
      debugging_(source.properties().contains("debug")) {}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const proto::KafkaSource& source,
                                                       Properties tuning, Role role) {
  tuning.merge(DefaultProperties());
  Properties properties = role == Role::kConsumer ? FixedProperties() : Properties();
  properties["bootstrap.servers"] = source.brokers();
  // librdkafka assigns no partition without a group, though nothing is ever committed to this one.
  properties["group.id"] = source.group().empty() ? "weir" : source.group();
  for (const auto& [key, value] : source.properties()) {
    WEIR_RETURN_IF_ERROR(CheckProperty(key, value));
    properties[key] = value;
  }
  properties.merge(tuning);
  // Without a keytab there is nothing for kinit to do, and the process's own ticket is used.
  if (!properties.contains("sasl.kerberos.keytab")) {
    properties["sasl.kerberos.min.time.before.relogin"] = "0";
  }

  std::unique_ptr<Client> client(new Client(source));
  WEIR_RETURN_IF_ERROR(client->Open(properties, role));
  return client;
}

absl::Status Client::Open(const Properties& properties, Role role) {
  OwnedConf conf(rd_kafka_conf_new());
  std::array<char, 512> complaint{};
  for (const auto& [key, text] : properties) {
    WEIR_ASSIGN_OR_RETURN(const std::string value, secrets_.Resolve(text));
    WEIR_RETURN_IF_ERROR(CheckRunsNothing(key, value));
    if (key.starts_with("ssl.key") && key.ends_with(".location")) {
      WEIR_RETURN_IF_ERROR(CheckFileIsForJobs(value));
    }
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), complaint.data(),
                          complaint.size()) != RD_KAFKA_CONF_OK) {
      // The complaint may quote a mere part of the value, which Conceal would not know.
      return Invalid("the Kafka property `{}` cannot be {}", key, Excerpt(text));
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), Callbacks::OnLog);
  rd_kafka_conf_set_error_cb(conf.get(), Callbacks::OnError);
  rd_kafka_conf_set_throttle_cb(conf.get(), Callbacks::OnThrottle);
  const bool producer = role == Role::kProducer;
  if (producer) rd_kafka_conf_set_dr_msg_cb(conf.get(), Callbacks::OnDelivery);

  // The handle takes `conf` over, but only if it comes to be.
  rd_kafka_conf_t* const given = conf.release();
  handle_ = rd_kafka_new(producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, given, complaint.data(),
                         complaint.size());
  if (handle_ != nullptr) return absl::OkStatus();
  conf.reset(given);
  return Invalid("the properties for Kafka at {} do not work: {}", brokers_,
                 Explain(complaint.data()));
}

Client::~Client() {
  commit_done_ = nullptr;
  if (handle_ != nullptr) rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

absl::Status Client::Reach(const Patience& patience) {
  while (patience.lasts()) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const auto error = rd_kafka_metadata(handle_, 0, nullptr, &metadata, Patience::kSliceMs);
    if (!error) rd_kafka_metadata_destroy(metadata);
    if (error != RD_KAFKA_RESP_ERR__TRANSPORT) return absl::OkStatus();
  }
  return RequestFailure("connect", RD_KAFKA_RESP_ERR__TRANSPORT);
}

absl::StatusOr<Catalog> Client::ListTopic(const std::string& topic) {
  return FetchCatalog(topic.c_str(), [&](const std::string& name) { return name == topic; });
}

absl::StatusOr<Catalog> Client::ListTopics(const std::function<bool(const std::string&)>& wanted) {
  return FetchCatalog(nullptr, wanted);
}

absl::StatusOr<Catalog> Client::FetchCatalog(
    const char* only_topic, const std::function<bool(const std::string&)>& wanted) {
  rd_kafka_topic_t* only = nullptr;
  if (only_topic != nullptr) {
    only = rd_kafka_topic_new(handle_, only_topic, nullptr);
    if (only == nullptr) return TopicFailure(only_topic, RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION);
  }
  const rd_kafka_metadata_t* metadata = nullptr;
  const rd_kafka_resp_err_t error =
      rd_kafka_metadata(handle_, only == nullptr, only, &metadata, Patience::kWholeMs);
  if (only != nullptr) rd_kafka_topic_destroy(only);
  if (error) return RequestFailure("list topics", error);
  connection_error_.clear();

  Catalog catalog;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (!wanted(topic.topic)) continue;
    if (topic.err) catalog.trouble.Update(TopicFailure(topic.topic, topic.err));
    for (const auto& partition : std::span(topic.partitions, topic.partition_cnt)) {
      catalog.partitions.push_back({topic.topic, partition.id});
      catalog.replicas = std::max(catalog.replicas, partition.replica_cnt);
      if (partition.leader < 0) {
        catalog.leaderless.push_back(catalog.partitions.back());
      } else {
        catalog.leaders[topic.topic] = partition.leader;
      }
    }
  }
  rd_kafka_metadata_destroy(metadata);
  return catalog;
}

absl::StatusOr<Offsets> Client::ListOffsets(const std::vector<Partition>& partitions,
                                            int64_t time_ms) {
  Offsets offsets;
  for (std::span<const Partition> rest = partitions; !rest.empty();) {
    const size_t count = std::min(rest.size(), kPartitionsPerRequest);
    const PartitionList list = ToList(rest.first(count), time_ms);
    const rd_kafka_resp_err_t error =
        FirstError(rd_kafka_offsets_for_times(handle_, list.get(), Patience::kWholeMs), list.get());
    if (error) return RequestFailure("list offsets", error);
    offsets.merge(FromList(*list));
    rest = rest.subspan(count);
  }
  if (time_ms < 0 && offsets.size() != partitions.size()) {
    return RequestFailure("list offsets", RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  }
  return offsets;
}

absl::StatusOr<Offsets> Client::ListCommitted(const std::vector<Partition>& partitions) {
  if (partitions.empty() || group_.empty()) return Offsets();
  const PartitionList list = ToList(partitions, RD_KAFKA_OFFSET_INVALID);
  const rd_kafka_resp_err_t error =
      FirstError(rd_kafka_committed(handle_, list.get(), Patience::kWholeMs), list.get());
  if (error) return RequestFailure(fmt::format("read the offsets of group {}", group_), error);
  return FromList(*list);
}

absl::Status Client::Assign(const Positions& positions) {
  if (positions.empty()) return absl::OkStatus();
  return ToStatus(rd_kafka_incremental_assign(handle_, ToList(positions).get()),
                  "start reading from");
}

absl::Status Client::Validate(const Positions& positions) {
  Positions known = positions;
  std::erase_if(known, [](const auto& entry) { return !entry.second.leader_epoch; });
  if (known.empty()) return absl::OkStatus();
  return ToStatus(rd_kafka_seek_partitions(handle_, ToList(known).get(), 0), "start reading from");
}

absl::Status Client::Unassign(const Partition& partition) {
  return ToStatus(rd_kafka_incremental_unassign(handle_, ToList({&partition, 1}, 0).get()),
                  "stop reading from");
}

Position Client::Consumed(const Partition& partition) const {
  const PartitionList list = ToList({&partition, 1}, 0);
  rd_kafka_position(handle_, list.get());
  const int32_t epoch = rd_kafka_topic_partition_get_leader_epoch(list->elems);
  return {list->elems->offset, epoch < 0 ? std::nullopt : std::optional(epoch)};
}

int64_t Client::FetchedEnd(const Partition& partition) const {
  int64_t first = -1;
  int64_t end = -1;
  rd_kafka_get_watermark_offsets(handle_, partition.topic.c_str(), partition.number, &first, &end);
  return end;
}

void Client::StartCommit(const Positions& positions, std::function<void(absl::Status)> done) {
  commit_done_ = std::move(done);
  rd_kafka_queue_t* events = rd_kafka_queue_get_main(handle_);
  const rd_kafka_resp_err_t error =
      rd_kafka_commit_queue(handle_, ToList(positions).get(), events, Callbacks::OnCommit, this);
  rd_kafka_queue_destroy(events);
  if (error) Callbacks::OnCommit(handle_, error, nullptr, this);
}

bool Client::ServeEvents() {
  rd_kafka_poll(handle_, 0);
  return std::exchange(connection_failed_, false);
}

std::string Client::Explain(std::string_view text) const {
  return Printable(secrets_.Conceal(text));
}

absl::Status Client::TopicFailure(const std::string& topic, int error) const {
  const std::string name = Excerpt(topic, 249);
  switch (error) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return NotFound("topic {} does not exist in Kafka at {}", name, brokers_);
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return Invalid("`{}` is not a name that a Kafka topic can have", name);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return Unmet("Kafka at {} does not let this user see topic {}", brokers_, name);
    default:
      return Unavailable("Kafka at {} cannot serve topic {}: {}", brokers_, name, Spell(error));
  }
}

absl::Status Client::RequestFailure(std::string_view doing, int error, const char* detail) {
  rd_kafka_poll(handle_, 0);  // A request only times out; the cause is among the events.
  const bool unanswered = error == RD_KAFKA_RESP_ERR__TRANSPORT ||
                          error == RD_KAFKA_RESP_ERR__TIMED_OUT ||
                          error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
  if (!unanswered) {
    const bool forbidden = error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
                           error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    std::string cause = Spell(error);
    if (detail != nullptr && *detail != '\0' && cause != detail) cause += ": " + Explain(detail);
    return {forbidden ? absl::StatusCode::kPermissionDenied : absl::StatusCode::kUnavailable,
            fmt::format("cannot {} in Kafka at {}: {}", doing, brokers_, cause)};
  }
  if (throttled()) {
    return absl::ResourceExhaustedError(
        fmt::format("Kafka at {} holds this client to a quota", brokers_));
  }
  if (connection_error_.empty()) {
    return Unavailable("cannot reach Kafka at {}: no answer within {} s", brokers_,
                       Patience::kWholeMs / 1000);
  }
  if (rejected_) return Unmet("cannot sign in to Kafka at {}: {}", brokers_, connection_error_);
  return Unavailable("cannot reach Kafka at {}: {}", brokers_, connection_error_);
}

void Client::Log(int level, const std::string& facility, std::string_view text) {
  if (facility == "FAIL") ++lost_connections_;
  const std::string line = fmt::format("librdkafka {}: {}", facility, Explain(text));
  if (debugging_) return log::Info("{}", line);
  // Failed connections are told by whoever needed them. AUTOCREATE only says that the broker speaks
  // an old protocol, as the mock does. A sink gives one set of properties to producers and
  // consumers, and tells of failed transactions itself.
  if (level > LOG_WARNING || facility == "FAIL" || facility == "AUTOCREATE" ||
      facility == "TXNERR" || text.find("will be ignored by this") != text.npos) {
    return log::Debug("{}", line);
  }

  const int64_t now_ms = SystemClock().SteadyMs();
  const std::lock_guard lock(log_mutex_);
  int64_t& quiet_until_ms = quiet_until_ms_[facility];
  if (now_ms < quiet_until_ms) return log::Debug("{}", line);
  quiet_until_ms = now_ms + kLogQuietMs;
  log::Warning("{}", line);
}

}  // namespace weir::connectors::kafka
