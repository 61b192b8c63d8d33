// Access to this connector's part of the shared messages.
#pragma once

#include "connectors/kafka/kafka.pb.h"

namespace weir::connectors::kafka {

inline const proto::KafkaSource& KafkaOf(const proto::Source& source) {
  return source.GetExtension(proto::KafkaSource::kafka);
}
inline proto::KafkaSource& MutableKafkaOf(proto::Source& source) {
  return *source.MutableExtension(proto::KafkaSource::kafka);
}

inline const proto::KafkaSink& KafkaOf(const proto::Sink& sink) {
  return sink.GetExtension(proto::KafkaSink::kafka);
}
inline proto::KafkaSink& MutableKafkaOf(proto::Sink& sink) {
  return *sink.MutableExtension(proto::KafkaSink::kafka);
}

inline const proto::KafkaSplit& KafkaOf(const proto::Split& split) {
  return split.GetExtension(proto::KafkaSplit::kafka);
}
inline proto::KafkaSplit& MutableKafkaOf(proto::Split& split) {
  return *split.MutableExtension(proto::KafkaSplit::kafka);
}

}  // namespace weir::connectors::kafka
