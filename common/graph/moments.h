// A plan represents a variance or a standard deviation of x as three aggregates, because stored
// state is matched by them:
//
//   SUM(x)         has the type NULL and no result, unless the query also asks for it.
//   SUM(x * x, x)  gives the exact moments of x; see expr/spread.h.
//   COUNT(x)       gives the number of values. The sums' own counts will not do: in stored state
//                  that followed a PreAggregate, they count partial sums.
#pragma once

#include "proto/graph.pb.h"

namespace weir {

inline bool GivesMoments(const proto::Aggregate& aggregate) {
  return aggregate.function() == proto::Aggregate::SUM && aggregate.arguments_size() == 2;
}

}  // namespace weir
