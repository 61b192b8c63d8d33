// The options of the file connector, which a script calls 'filesystem'.
#pragma once

#include "connectors/table.h"

namespace weir::connectors {

OptionTable FileOptions();

void PlanFileSource(const TableUse& use, TableSource& plan);
void PlanFileSink(const TableUse& use, TableSink& plan);

}  // namespace weir::connectors
