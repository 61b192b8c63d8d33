// Values like those of Flink's datagen connector.
#pragma once

#include <cstdint>

#include <absl/time/time.h>

#include "common/data/column.h"
#include "connectors/generator/spec.h"

namespace weir::connectors {

struct DatagenRow {
  uint64_t seed = 0;
  int64_t number = 0;
  int64_t now_ms = 0;
  absl::TimeZone zone;  // Of dates and times of day.
};

// Apart from times, which are the clock's, a value depends only on the seed and the row's number.
void AppendDatagenValue(const proto::GeneratorSource::Column& spec, const DatagenRow& row,
                        Column& out);

// Appends `value` to a column of floats, doubles or decimals, as nearly as that can hold it.
void AppendApproximately(double value, Column& out);

// The greatest value of an integer type.
int64_t GreatestOf(Type::Kind kind);

}  // namespace weir::connectors
