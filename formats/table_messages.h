#pragma once

#include <memory>

#include "formats/message_decoder.h"

namespace weir::formats {

// The MessageDecoder of a SQL table, whose columns come from values, keys and metadata.
absl::StatusOr<std::unique_ptr<MessageDecoder>> MakeTableMessageDecoder(const proto::Source& spec,
                                                                        const Schema& schema);

}  // namespace weir::formats
