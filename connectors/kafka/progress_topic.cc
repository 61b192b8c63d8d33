#include "connectors/kafka/progress_topic.h"

#include <utility>

#include "common/base/log.h"
#include "common/base/text.h"
#include "connectors/kafka/handles.h"

namespace weir::connectors::kafka {

absl::StatusOr<std::unique_ptr<Client>> ProgressTopic::Connect(const std::string& isolation) const {
  proto::KafkaSource place = place_;
  place.mutable_properties()->erase("check.crcs");
  WEIR_ASSIGN_OR_RETURN(
      std::unique_ptr<Client> client,
      Client::Create(place, {{"isolation.level", isolation}, {"fetch.wait.max.ms", "10"}}));
  WEIR_RETURN_IF_ERROR(client->Reach(Patience(stopping_)));
  return client;
}

absl::Status ProgressTopic::Ensure(int replicas, const Properties& like) const {
  // A producer's mere question could make the topic spring up, with the wrong settings.
  WEIR_ASSIGN_OR_RETURN(const auto client, Connect("read_committed"));
  WEIR_ASSIGN_OR_RETURN(Catalog catalog, client->ListTopic(name_));
  if (absl::IsNotFound(catalog.trouble)) WEIR_RETURN_IF_ERROR(Create(*client, replicas, like));
  if (!catalog.trouble.ok()) {
    WEIR_ASSIGN_OR_RETURN(catalog, AwaitTopic(*client, name_));
  }
  if (catalog.replicas < replicas) {
    log::Warning(
        "The progress topic {} has {}, and the sink's own topic {}, so the sink stops when fewer "
        "brokers fail. Give it more, or name another progress topic in a new job.",
        Printable(name_), Counted(catalog.replicas, "replica"), replicas);
  }
  WEIR_ASSIGN_OR_RETURN(const Properties settings,
                        TopicSettings(*client, name_, Patience(stopping_)));
  const auto policy = settings.find("cleanup.policy");
  if (policy == settings.end() || policy->second == "compact") return absl::OkStatus();
  return Unmet(
      "the progress topic {} has cleanup.policy={}, so Kafka would delete the record of what is "
      "committed; set it to compact",
      Printable(name_), Printable(policy->second));
}

// Managed clusters keep some settings to themselves, so each try asks for less than the one before.
absl::Status ProgressTopic::Create(Client& client, int replicas, const Properties& like) const {
  const NewTopic least = {.name = name_, .settings = {{"cleanup.policy", "compact"}}};
  NewTopic replicated = least;
  replicated.replicas = replicas;
  NewTopic safe = replicated;
  if (const auto in_sync = like.find("min.insync.replicas"); in_sync != like.end()) {
    safe.settings.insert(*in_sync);
  }
  // The newest segment is never compacted, and every recovery reads it.
  NewTopic quick = safe;
  quick.settings["segment.bytes"] = "1048576";

  absl::Status status;
  for (const NewTopic& topic : {quick, safe, replicated, least}) {
    status = CreateTopic(client, topic, Patience(stopping_));
    if (!absl::IsInvalidArgument(status)) break;
  }
  if (status.ok() || absl::IsUnavailable(status)) return status;
  return Unmet(
      "{}. An exactly-once sink keeps its progress there: make it with one partition and "
      "cleanup.policy=compact",
      MessageOf(status));
}

absl::StatusOr<std::vector<proto::KafkaMarker>> ProgressTopic::Read() const {
  const Partition partition = {name_, 0};
  // For a reader of committed records the end is wherever any lane has a transaction open.
  WEIR_ASSIGN_OR_RETURN(const auto scout, Connect("read_uncommitted"));
  WEIR_ASSIGN_OR_RETURN(Offsets end, scout->ListOffsets({partition}, Client::kLatest));
  WEIR_ASSIGN_OR_RETURN(const auto reader, Connect("read_committed"));
  WEIR_ASSIGN_OR_RETURN(Offsets next, reader->ListOffsets({partition}, Client::kEarliest));
  WEIR_RETURN_IF_ERROR(reader->Assign({{partition, {next[partition]}}}));
  return ReadRange(*reader, next[partition], end[partition]);
}

absl::StatusOr<std::vector<proto::KafkaMarker>> ProgressTopic::ReadRange(Client& reader,
                                                                         int64_t next,
                                                                         int64_t end) const {
  std::vector<proto::KafkaMarker> markers;
  for (Patience patience(stopping_); next < end;) {
    reader.ServeEvents();
    if (reader.throttled()) patience.Renew();
    if (!patience.lasts()) {
      return Unavailable(
          "the progress topic {} cannot be read past offset {}, most likely until another job's "
          "open transaction ends or times out",
          Printable(name_), next);
    }
    const OwnedMessage message(rd_kafka_consumer_poll(reader.handle(), Patience::kSliceMs));
    if (!message || message->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      next = message->offset;
      continue;
    }
    if (message->err) {
      return reader.RequestFailure("read the progress topic " + Printable(name_), message->err,
                                   rd_kafka_message_errstr(message.get()));
    }
    patience.Renew();
    next = message->offset + 1;
    proto::KafkaMarker marker;
    if (marker.ParseFromArray(message->payload, static_cast<int>(message->len))) {
      markers.push_back(std::move(marker));
    }
  }
  return markers;
}

}  // namespace weir::connectors::kafka
