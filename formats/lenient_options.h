// The options of the lenient rules for values, which only a job file has.
#pragma once

#include "common/options/options.h"
#include "proto/format.pb.h"

namespace weir::formats {

// Does nothing for a format under Flink's rules.
void ReadLenientOptions(const Options& given, proto::Format& spec);

}  // namespace weir::formats
