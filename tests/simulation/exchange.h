#pragma once

#include "tests/simulation/network.h"

namespace weir::sim {

// From now on the rows between TaskManagers travel over `network`, and not over gRPC.
void RouteExchangeOver(Network& network);

}  // namespace weir::sim
