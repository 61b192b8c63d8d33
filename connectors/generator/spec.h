// Access to this connector's part of the shared messages.
#pragma once

#include "connectors/generator/generator.pb.h"

namespace weir::connectors {

inline const proto::GeneratorSource& GeneratorOf(const proto::Source& source) {
  return source.GetExtension(proto::GeneratorSource::generator);
}
inline proto::GeneratorSource& MutableGeneratorOf(proto::Source& source) {
  return *source.MutableExtension(proto::GeneratorSource::generator);
}

inline const proto::GeneratorSplit& GeneratorOf(const proto::Split& split) {
  return split.GetExtension(proto::GeneratorSplit::generator);
}
inline proto::GeneratorSplit& MutableGeneratorOf(proto::Split& split) {
  return *split.MutableExtension(proto::GeneratorSplit::generator);
}

}  // namespace weir::connectors
