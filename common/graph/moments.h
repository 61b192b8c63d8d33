// How a plan holds a variance or a standard deviation of x: as SUM(x), SUM(x * x) and COUNT(x),
// which is what the signatures of stored state say. The second has x as a second argument, and its
// result is the exact moments of x (see expr/spread.h). The first has the type NULL, and no
// result, unless the query also asks for it. The number of values is the third's result, since a
// stored sum that followed a PreAggregate has counted partial sums.
#pragma once

#include "proto/graph.pb.h"

namespace weir {

inline bool GivesMoments(const proto::Aggregate& aggregate) {
  return aggregate.function() == proto::Aggregate::SUM && aggregate.arguments_size() == 2;
}

}  // namespace weir
