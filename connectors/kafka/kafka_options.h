// The options of the kafka and upsert-kafka connectors.
#pragma once

#include <string>

#include "connectors/kafka/spec.h"
#include "connectors/table.h"

namespace weir::connectors::kafka {

OptionTable KafkaOptions();

void PlanSource(const TableUse& use, bool upserts, proto::Source& source);
void PlanSink(const TableUse& use, bool upserts, proto::Sink& sink);

// Reads the client's properties. A job file gives them by librdkafka's names. A script gives them
// by the names of Kafka's Java client, which this translates.
void ReadProperties(const Options& options,
                    google::protobuf::Map<std::string, std::string>& properties);

}  // namespace weir::connectors::kafka
