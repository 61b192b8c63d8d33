// The values in a job file that are written in SQL.
#pragma once

#include "common/options/setting.h"
#include "planner/parser/query.h"

namespace weir::planner {

// Like Setting's own getters, these return something empty for an absent or wrong value.
Syntax ExpressionOf(const Setting& setting);
Query QueryOf(const Setting& setting);
Type ColumnTypeOf(const Setting& setting);

}  // namespace weir::planner
