// The options of two connectors: `generator` is Weir's own, and `datagen` follows Flink's.
#pragma once

#include "connectors/table.h"

namespace weir::connectors {

OptionTable GeneratorOptions();
OptionTable DatagenOptions();

void PlanGenerator(const TableUse& use, proto::Source& source);
void PlanDatagen(const TableUse& use, proto::Source& source);

}  // namespace weir::connectors
