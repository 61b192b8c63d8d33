// The Kafka sink; see connectors/sink.h for the contract, and lanes.h for the protocol. No call on
// a writer waits for Kafka.
#pragma once

#include <memory>

#include "connectors/sink.h"

namespace weir::connectors {

// Makes the progress topic if it is missing.
absl::Status CheckKafkaSink(const proto::KafkaSink& spec);

// Gives up after a few failures.
absl::Status SettleKafkaSink(const SinkContext& context);

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenKafkaSink(SinkContext context);

}  // namespace weir::connectors
