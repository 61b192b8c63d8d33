#pragma once

#include "common/options/options.h"
#include "proto/format.pb.h"

namespace weir::formats {

// Reads the options that every format built on JSON has. `format` is the view of the format's own.
void ReadJsonOptions(const Options& format, proto::TableFormat& spec);

}  // namespace weir::formats
