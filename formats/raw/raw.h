// Flink's raw format: a record is the bytes of one value. A number has as many as its type.
#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/data/column.h"

namespace weir::formats {

bool SuitsRaw(const Type& type);

// A failure appends nothing.
absl::Status ReadRaw(std::string_view record, bool little_endian, Column& out);

// The value is not null.
void WriteRaw(const Column& column, size_t row, bool little_endian, ByteBuffer& out);

}  // namespace weir::formats
