#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"
#include "connectors/file/spec.h"
#include "formats/source_decoder.h"

namespace weir::connectors {

// For each column that comes from a file's path or metadata, a column with that one value. The
// result is indexed like the source's columns, and ends at the last such column.
absl::StatusOr<std::vector<Column>> FileColumns(const std::string& path,
                                                const proto::FileSource& spec,
                                                const formats::SourceDecoder& decoder);

}  // namespace weir::connectors
