#include "connectors/source.h"

#include "connectors/file/file_source.h"
#include "connectors/generator/generator_source.h"
#include "connectors/kafka/kafka_source.h"

namespace weir::connectors {
namespace {

absl::Status UnknownConnector() {
  return Invalid("this build does not have the source's connector");
}

}  // namespace

absl::StatusOr<std::vector<proto::Split>> PlanSplits(const proto::Source& spec, int parallelism,
                                                     const Clock& clock) {
  if (spec.has_file()) return PlanFileSplits(spec);
  if (spec.has_kafka()) return kafka::PlanSplits(spec.kafka());
  if (spec.has_generator()) return PlanGeneratorSplits(spec.generator(), parallelism, clock);
  return UnknownConnector();
}

absl::StatusOr<std::unique_ptr<SourceReader>> OpenSource(const SourceContext& context) {
  if (context.spec.has_file()) return OpenFileSource(context);
  if (context.spec.has_kafka()) return kafka::OpenSource(context);
  if (context.spec.has_generator()) return OpenGeneratorSource(context);
  return UnknownConnector();
}

}  // namespace weir::connectors
