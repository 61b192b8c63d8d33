#pragma once

#include "proto/checkpoint.pb.h"

namespace weir {

// Adds each counter of `counts` to the same counter of `total`.
void AddCounts(const proto::RowCounts& counts, proto::RowCounts& total);

}  // namespace weir
