// The generator source. Of n splits, split i makes the rows i, i + n, i + 2n and so on, so the rows
// are the same at any parallelism. See connectors/source.h for the contract.
#pragma once

#include <memory>
#include <vector>

#include "connectors/generator/spec.h"
#include "connectors/source.h"

namespace weir::connectors {

std::vector<proto::Split> PlanGeneratorSplits(const proto::GeneratorSource& spec, int parallelism,
                                              const Clock& clock);

absl::StatusOr<std::unique_ptr<SourceReader>> OpenGeneratorSource(const SourceContext& context);

}  // namespace weir::connectors
