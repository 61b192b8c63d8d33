// The Kafka source. A split is a partition; see connectors/source.h for the contract.
#pragma once

#include <memory>
#include <vector>

#include "connectors/kafka/spec.h"
#include "connectors/source.h"

namespace weir::connectors::kafka {

absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::KafkaSource& source);

absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(const SourceContext& context);

}  // namespace weir::connectors::kafka
