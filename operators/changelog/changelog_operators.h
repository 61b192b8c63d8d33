// Flink's ChangelogNormalize and SinkUpsertMaterializer.
#pragma once

#include "operators/core/operator.h"

namespace weir::operators {

OpenedOperator OpenNormalize(const OperatorContext& context);
OpenedOperator OpenMaterialize(const OperatorContext& context);

}  // namespace weir::operators
