#include "connectors/kafka/demo_producer.h"

#include <array>
#include <functional>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include "common/base/check.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace weir::connectors::kafka {
namespace {

constexpr int kAdminTimeoutMs = 5000;
constexpr int kFlushTimeoutMs = 30'000;

using Event = std::unique_ptr<rd_kafka_event_t, decltype(&rd_kafka_event_destroy)>;

// Sends an administrative request by calling `send`, and waits for its answer.
absl::StatusOr<Event> Administer(rd_kafka_t* handle,
                                 const std::function<void(rd_kafka_queue_t*)>& send) {
  rd_kafka_queue_t* answers = rd_kafka_queue_new(handle);
  send(answers);
  Event answer(rd_kafka_queue_poll(answers, kAdminTimeoutMs), rd_kafka_event_destroy);
  rd_kafka_queue_destroy(answers);
  if (answer == nullptr) return Unavailable("no answer within {} s", kAdminTimeoutMs / 1000);
  if (rd_kafka_event_error(answer.get())) {
    return Unavailable("{}", Printable(rd_kafka_event_error_string(answer.get())));
  }
  return answer;
}

// `list_results` reads the answer to a request about one topic.
absl::Status TopicOutcome(const absl::StatusOr<Event>& answer,
                          decltype(&rd_kafka_CreateTopics_result_topics) list_results) {
  WEIR_RETURN_IF_ERROR(answer.status());
  size_t count = 0;
  const rd_kafka_topic_result_t** results = list_results(answer->get(), &count);
  if (count == 0 || !rd_kafka_topic_result_error(results[0])) return absl::OkStatus();
  return Unmet("{}", rd_kafka_err2str(rd_kafka_topic_result_error(results[0])));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Connect(const std::string& brokers) {
  std::unique_ptr<Producer> producer(new Producer);
  WEIR_RETURN_IF_ERROR(producer->Open("bootstrap.servers", brokers));
  producer->brokers_ = brokers;
  return producer;
}

absl::StatusOr<std::unique_ptr<Producer>> Producer::WithMockBroker() {
  std::unique_ptr<Producer> producer(new Producer);
  WEIR_RETURN_IF_ERROR(producer->Open("test.mock.num.brokers", "1"));
  producer->mock_broker_ = rd_kafka_handle_mock_cluster(producer->handle_);
  producer->brokers_ = rd_kafka_mock_cluster_bootstraps(producer->mock_broker_);
  return producer;
}

absl::Status Producer::Open(const std::string& key, const std::string& value) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  const auto set = [conf](const char* name, const char* text) {
    WEIR_CHECK(rd_kafka_conf_set(conf, name, text, nullptr, 0) == RD_KAFKA_CONF_OK);
  };
  set(key.c_str(), value.c_str());
  set("enable.idempotence", "true");
  set("socket.nagle.disable", "true");
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(conf,
                           [](const rd_kafka_t*, int, const char* facility, const char* text) {
                             log::Debug("librdkafka {}: {}", facility, text);
                           });
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* sent, void* self) {
    if (sent->err) static_cast<Producer*>(self)->delivery_error_ = sent->err;
  });

  std::array<char, 512> complaint{};
  handle_ = rd_kafka_new(RD_KAFKA_PRODUCER, conf, complaint.data(), complaint.size());
  if (handle_ != nullptr) return absl::OkStatus();
  rd_kafka_conf_destroy(conf);
  return Unavailable("cannot start a Kafka producer: {}", Printable(complaint.data()));
}

Producer::~Producer() {
  if (handle_ != nullptr) rd_kafka_destroy(handle_);
}

absl::Status Producer::CreateTopic(const std::string& topic, int partitions) {
  const std::string doing =
      fmt::format("cannot create topic {} in Kafka at {}", topic, Printable(brokers_));
  if (mock_broker_ != nullptr) {
    const auto error = rd_kafka_mock_topic_create(mock_broker_, topic.c_str(), partitions, 1);
    return error ? Unmet("{}: {}", doing, rd_kafka_err2str(error)) : absl::OkStatus();
  }
  const auto answer = Administer(handle_, [&](rd_kafka_queue_t* answers) {
    rd_kafka_NewTopic_t* request = rd_kafka_NewTopic_new(topic.c_str(), partitions, -1, nullptr, 0);
    rd_kafka_CreateTopics(handle_, &request, 1, nullptr, answers);
    rd_kafka_NewTopic_destroy(request);
  });
  return Annotate(TopicOutcome(answer, rd_kafka_CreateTopics_result_topics), doing);
}

absl::Status Producer::DeleteTopicAndGroup(const std::string& name) {
  if (mock_broker_ != nullptr) return absl::OkStatus();
  const auto topic_answer = Administer(handle_, [&](rd_kafka_queue_t* answers) {
    rd_kafka_DeleteTopic_t* request = rd_kafka_DeleteTopic_new(name.c_str());
    rd_kafka_DeleteTopics(handle_, &request, 1, nullptr, answers);
    rd_kafka_DeleteTopic_destroy(request);
  });
  WEIR_RETURN_IF_ERROR(Annotate(TopicOutcome(topic_answer, rd_kafka_DeleteTopics_result_topics),
                                "cannot delete Kafka topic " + name));
  const auto group_answer = Administer(handle_, [&](rd_kafka_queue_t* answers) {
    rd_kafka_DeleteGroup_t* request = rd_kafka_DeleteGroup_new(name.c_str());
    rd_kafka_DeleteGroups(handle_, &request, 1, nullptr, answers);
    rd_kafka_DeleteGroup_destroy(request);
  });
  return Annotate(group_answer.status(), "cannot delete Kafka group " + name);
}

absl::Status Producer::Send(const std::string& topic, int32_t partition,
                            std::optional<std::string_view> value) {
  std::array<rd_kafka_vu_t, 4> fields{};
  fields[0] = {RD_KAFKA_VTYPE_TOPIC, {.cstr = topic.c_str()}};
  fields[1] = {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}};
  fields[2] = {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}};
  fields[3] = {RD_KAFKA_VTYPE_VALUE, {.mem = {}}};
  if (value) fields[3].u.mem = {const_cast<char*>(value->data()), value->size()};
  rd_kafka_error_t* error = rd_kafka_produceva(handle_, fields.data(), fields.size());
  if (error == nullptr) return absl::OkStatus();
  absl::Status status = Unavailable("cannot send to {}: {}", topic, rd_kafka_error_string(error));
  rd_kafka_error_destroy(error);
  return status;
}

absl::Status Producer::Flush() {
  rd_kafka_resp_err_t error = rd_kafka_flush(handle_, kFlushTimeoutMs);
  if (!error) error = static_cast<rd_kafka_resp_err_t>(delivery_error_);
  if (!error) return absl::OkStatus();
  return Unavailable("cannot send to Kafka at {}: {}", Printable(brokers_),
                     rd_kafka_err2str(error));
}

}  // namespace weir::connectors::kafka
