// The Kafka sink; see connectors/sink.h for the contract, and lanes.h for the protocol. No call on
// a writer waits for Kafka.
#pragma once

#include <memory>

#include "connectors/sink.h"

namespace weir::connectors::kafka {

// Gives up after a few failures.
absl::Status RecoverSink(const SinkContext& context);

absl::StatusOr<std::unique_ptr<SinkWriter>> OpenSink(SinkContext context);

}  // namespace weir::connectors::kafka
