#include "tests/simulation/broker.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "connectors/kafka/sink_broker.h"

namespace weir::sim {
namespace {

constexpr int64_t kTransactionTimeout = 2 * kSecond;

Broker* the_broker = nullptr;

}  // namespace

class Broker::Producer final : public connectors::kafka::SinkProducer {
 public:
  Producer(Broker& broker, std::string id, int epoch)
      : broker_(broker), id_(std::move(id)), epoch_(epoch) {}

  absl::Status Begin() override { return absl::OkStatus(); }

  absl::Status Produce(std::string_view records) override {
    records_ += records;
    return absl::OkStatus();
  }

  absl::Status Mark(const proto::KafkaMarker& marker) override {
    markers_.push_back(marker);
    return absl::OkStatus();
  }

  absl::Status Flush() override {
    if (Now() >= broker_.throttled_until_ || Dice().OneIn(3)) return Deliver();
    if (Dice().OneIn(2)) WEIR_RETURN_IF_ERROR(Deliver());
    Sleep(Dice().Between(kMs, 300 * kMs));
    return absl::ResourceExhaustedError("a quota holds the producer back");
  }

  absl::Status Deliver() {
    return Ask([records = std::exchange(records_, {}), markers = std::exchange(markers_, {})](
                   Broker& /*broker*/, Lane& lane) {
      lane.records += records;
      lane.markers.insert(lane.markers.end(), markers.begin(), markers.end());
      lane.expires = std::min(lane.expires, Now() + kTransactionTimeout);
    });
  }

  absl::Status Commit() override {
    return Ask([](Broker& broker, Lane& lane) {
      const Lane done = std::exchange(lane, {.epoch = lane.epoch});
      for (const proto::KafkaMarker& marker : done.markers) {
        std::erase_if(broker.markers_, [&](const proto::KafkaMarker& old) {
          return old.transactional_id() == marker.transactional_id() &&
                 old.lineage() == marker.lineage();
        });
        broker.markers_.push_back(marker);
      }
      for (ByteReader records(done.records); !records.done();) {
        broker.on_committed(*connectors::kafka::ReadRecord(records)->value);
      }
    });
  }

 private:
  absl::Status Ask(const std::function<void(Broker&, Lane&)>& change) {
    return broker_.network_.Call(broker_.service_,
                                 [&broker = broker_, id = id_, epoch = epoch_, change] {
                                   Lane& lane = broker.lanes()[id];
                                   if (lane.epoch != epoch)
                                     return Unavailable("the producer is fenced");
                                   change(broker, lane);
                                   return absl::OkStatus();
                                 });
  }

  Broker& broker_;
  const std::string id_;
  const int epoch_;
  std::string records_;
  std::vector<proto::KafkaMarker> markers_;
};

class Broker::Client final : public connectors::kafka::SinkBroker {
 public:
  explicit Client(Broker& broker) : broker_(broker) {}

  absl::StatusOr<connectors::kafka::RecordLimits> Examine() override {
    WEIR_RETURN_IF_ERROR(broker_.network_.Call(broker_.service_, [] { return absl::OkStatus(); }));
    return connectors::kafka::RecordLimits();
  }

  absl::StatusOr<std::unique_ptr<connectors::kafka::SinkProducer>> Connect(
      const std::string& id) override {
    const auto take = [&broker = broker_, id]() -> absl::StatusOr<int> {
      Lane& lane = broker.lanes()[id];
      Fence(lane);
      return lane.epoch;
    };
    WEIR_ASSIGN_OR_RETURN(const int epoch, broker_.network_.Call(broker_.service_, take));
    return std::make_unique<Producer>(broker_, id, epoch);
  }

  absl::StatusOr<std::vector<proto::KafkaMarker>> ReadMarkers() override {
    const auto read = [&broker = broker_]() -> absl::StatusOr<std::vector<proto::KafkaMarker>> {
      for (const auto& [id, lane] : broker.lanes()) {
        if (!lane.markers.empty()) return Unavailable("a transaction of {} is open", id);
      }
      return broker.markers_;
    };
    return broker_.network_.Call(broker_.service_, read);
  }

 private:
  Broker& broker_;
};

Broker::Broker(Network& network) : network_(network) { the_broker = this; }

std::map<std::string, Broker::Lane>& Broker::lanes() {
  for (auto& [id, lane] : lanes_) {
    if (lane.expires <= Now()) Fence(lane);
  }
  return lanes_;
}

}  // namespace weir::sim

namespace weir::connectors::kafka {

std::unique_ptr<SinkBroker> MakeSinkBroker(const proto::KafkaSink& /*sink*/,
                                           const std::atomic<bool>& /*stopping*/) {
  return std::make_unique<sim::Broker::Client>(*sim::the_broker);
}

absl::Status CheckSinkBroker(const proto::KafkaSink& /*sink*/) {
  return sim::Broker::Client(*sim::the_broker).Examine().status();
}

}  // namespace weir::connectors::kafka
