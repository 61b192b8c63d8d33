// Flink's ChangelogNormalize and SinkUpsertMaterializer.
// The messages in proto/graph.proto specify the behavior.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenNormalize(const OperatorContext& context);
OpenedOperator OpenMaterialize(const OperatorContext& context);

}  // namespace weir::operators
