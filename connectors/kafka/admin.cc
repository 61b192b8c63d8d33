#include "connectors/kafka/admin.h"

#include <chrono>
#include <functional>
#include <span>
#include <thread>

#include "common/base/text.h"
#include "connectors/kafka/handles.h"

namespace weir::connectors::kafka {
namespace {

constexpr int kNewTopicSlices = 20;

using Answer = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

absl::StatusOr<Answer> Administer(Client& client, std::string_view doing, const Patience& patience,
                                  const std::function<void(rd_kafka_queue_t*)>& ask) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(
      rd_kafka_queue_new(client.handle()));
  ask(answers.get());
  while (patience.lasts()) {
    Answer answer(rd_kafka_queue_poll(answers.get(), Patience::kSliceMs));
    if (!answer) continue;
    const rd_kafka_resp_err_t error = rd_kafka_event_error(answer.get());
    if (!error) return answer;
    return client.RequestFailure(doing, error, rd_kafka_event_error_string(answer.get()));
  }
  return client.RequestFailure(doing, RD_KAFKA_RESP_ERR__TIMED_OUT);
}

std::string ClusterId(Client& client) {
  char* const id = rd_kafka_clusterid(client.handle(), 0);
  std::string text = id == nullptr ? "" : id;
  rd_kafka_mem_free(client.handle(), id);
  return text;
}

std::string SpellId(const rd_kafka_Uuid_t* id) {
  const bool known = id != nullptr && (rd_kafka_Uuid_most_significant_bits(id) != 0 ||
                                       rd_kafka_Uuid_least_significant_bits(id) != 0);
  return known ? rd_kafka_Uuid_base64str(id) : "";
}

}  // namespace

bool TopicIdentity::Contradicts(const TopicIdentity& other) const {
  if (!topic_id.empty() && !other.topic_id.empty()) return topic_id != other.topic_id;
  return !cluster_id.empty() && !other.cluster_id.empty() && cluster_id != other.cluster_id;
}

absl::StatusOr<TopicIdentity> IdentifyTopic(Client& client, const std::string& topic,
                                            int32_t broker, const Patience& patience) {
  const auto ask = [&](rd_kafka_queue_t* answers) {
    const char* name = topic.c_str();
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
        rd_kafka_TopicCollection_of_topic_names(&name, 1));
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(client.handle(), RD_KAFKA_ADMIN_OP_DESCRIBETOPICS));
    rd_kafka_AdminOptions_set_broker(options.get(), broker, nullptr, 0);
    rd_kafka_DescribeTopics(client.handle(), names.get(), options.get(), answers);
  };
  const std::string doing = "describe topic " + Printable(topic);
  WEIR_ASSIGN_OR_RETURN(const Answer answer, Administer(client, doing, patience, ask));
  size_t count = 0;
  const auto** topics = rd_kafka_DescribeTopics_result_topics(answer.get(), &count);
  const auto error = count == 0 ? RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
                                : rd_kafka_error_code(rd_kafka_TopicDescription_error(topics[0]));
  if (error) return client.RequestFailure(doing, error);
  return TopicIdentity{ClusterId(client), SpellId(rd_kafka_TopicDescription_topic_id(topics[0]))};
}

absl::StatusOr<Properties> TopicSettings(Client& client, const std::string& topic,
                                         const Patience& patience) {
  const auto ask = [&](rd_kafka_queue_t* answers) {
    auto* request = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
    rd_kafka_DescribeConfigs(client.handle(), &request, 1, nullptr, answers);
    rd_kafka_ConfigResource_destroy(request);
  };
  const std::string doing = "read the settings of topic " + Printable(topic);
  WEIR_ASSIGN_OR_RETURN(const Answer answer, Administer(client, doing, patience, ask));
  size_t count = 0;
  const auto** resources = rd_kafka_DescribeConfigs_result_resources(answer.get(), &count);
  Properties settings;
  if (count == 0) return settings;
  // Some services that speak Kafka's protocol have no such settings.
  const rd_kafka_resp_err_t error = rd_kafka_ConfigResource_error(resources[0]);
  if (error && error != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
      error != RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED &&
      error != RD_KAFKA_RESP_ERR_INVALID_REQUEST &&
      error != RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION) {
    return client.RequestFailure(doing, error, rd_kafka_ConfigResource_error_string(resources[0]));
  }
  const auto** entries = rd_kafka_ConfigResource_configs(resources[0], &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr) settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

absl::Status CreateTopic(Client& client, const NewTopic& topic, const Patience& patience) {
  const auto ask = [&](rd_kafka_queue_t* answers) {
    auto* request = rd_kafka_NewTopic_new(topic.name.c_str(), 1, topic.replicas, nullptr, 0);
    for (const auto& [key, value] : topic.settings) {
      rd_kafka_NewTopic_set_config(request, key.c_str(), value.c_str());
    }
    rd_kafka_CreateTopics(client.handle(), &request, 1, nullptr, answers);
    rd_kafka_NewTopic_destroy(request);
  };
  const std::string doing = "create topic " + Printable(topic.name);
  WEIR_ASSIGN_OR_RETURN(const Answer answer, Administer(client, doing, patience, ask));
  size_t count = 0;
  const auto** results = rd_kafka_CreateTopics_result_topics(answer.get(), &count);
  const auto error = count > 0 ? rd_kafka_topic_result_error(results[0]) : rd_kafka_resp_err_t{};
  if (!error || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return absl::OkStatus();
  const absl::Status refusal =
      client.RequestFailure(doing, error, rd_kafka_topic_result_error_string(results[0]));
  const bool against_rules = error == RD_KAFKA_RESP_ERR_POLICY_VIOLATION ||
                             error == RD_KAFKA_RESP_ERR_INVALID_CONFIG ||
                             error == RD_KAFKA_RESP_ERR_INVALID_REQUEST;
  return against_rules ? absl::InvalidArgumentError(refusal.message()) : refusal;
}

absl::StatusOr<Catalog> AwaitTopic(Client& client, const std::string& topic) {
  for (int slice = 1;; ++slice) {
    WEIR_ASSIGN_OR_RETURN(Catalog catalog, client.ListTopic(topic));
    if (catalog.trouble.ok()) return catalog;
    if (slice == kNewTopicSlices) return catalog.trouble;
    std::this_thread::sleep_for(std::chrono::milliseconds(Patience::kSliceMs));
  }
}

}  // namespace weir::connectors::kafka
