#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"
#include "formats/table_decoder.h"

namespace weir::connectors {

// The columns of a table that come from a file's path and metadata, each with its one value. They
// are parallel to the table's, and the others are empty.
absl::StatusOr<std::vector<Column>> FileColumns(const std::string& path,
                                                const proto::FileSource& spec,
                                                const formats::TableDecoder& table);

}  // namespace weir::connectors
