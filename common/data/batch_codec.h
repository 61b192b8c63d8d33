// A batch as bytes, for the exchange between processes. Both sides know the schema.
#pragma once

#include <string_view>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir {

void EncodeBatch(const Batch& batch, ByteBuffer& out);

// Returns DataLoss unless `bytes` hold exactly one valid batch of `schema`.
absl::StatusOr<Batch> DecodeBatch(const Schema& schema, std::string_view bytes);

}  // namespace weir
