// Metadata columns. As in Flink, a column may be declared with another type than its metadata has,
// and the value is then cast.
#pragma once

#include <cstdint>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "common/data/column.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// The metadata's own type. kNull if the origin is a field, which is read in its column's type.
Type MetadataType(const proto::ColumnOrigin& origin);

bool CanCastMetadata(const Type& from, const Type& to);

// Fails if a value is beyond the range of the type.
absl::StatusOr<ColumnPtr> CastMetadata(ColumnPtr column, const Field& to,
                                       const absl::TimeZone& zone);

// Appends an instant to a column of timestamps, dates or times. A type without a zone gets the
// local time in `zone`.
void AppendInstant(int64_t time_ms, const absl::TimeZone& zone, Column& out);

// The instant that a timestamp stands for.
int64_t InstantOf(const Column& timestamps, size_t row, const absl::TimeZone& zone);

}  // namespace weir::formats
