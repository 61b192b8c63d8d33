// A plug-in's aggregate, for each of the two kinds of operator that aggregate.
#pragma once

#include <memory>

#include "operators/aggregate/value_state.h"
#include "operators/window/general/aggregator.h"

namespace weir::operators {

std::unique_ptr<Aggregator> MakePluginAggregator(const proto::Aggregate& spec);

std::unique_ptr<KeptValues> MakePluginKeptValues(const proto::Aggregate& spec,
                                                 state::StateTable& table, uint16_t first_space);

}  // namespace weir::operators
