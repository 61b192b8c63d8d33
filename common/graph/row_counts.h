#pragma once

#include "proto/checkpoint.pb.h"

namespace weir {

// Adds each of `counts` to its like in `total`.
void AddCounts(const proto::RowCounts& counts, proto::RowCounts& total);

}  // namespace weir
