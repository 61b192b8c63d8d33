// Works out how a file is written, from its start alone. So the answer does not depend on how the
// rest is cut into batches, nor on where a restored job resumes.
#pragma once

#include <string_view>

#include "common/base/status.h"
#include "formats/record.h"
#include "proto/connector.pb.h"

namespace weir::formats {

class RecordDecoder;

// The most text that detection looks at.
inline constexpr size_t kSampleBytes = 256 << 10;

struct Sample {
  enum class Extent {
    kWhole,  // There is no more text.
    kStart,  // It is the first kSampleBytes.
    kSoFar,  // It is all there is, but the file may still be being written.
  };

  std::string_view text;
  Extent extent = Extent::kWhole;
};

// What `format` declares is taken as it stands. Returns InvalidArgument if a CSV file does not have
// the decoder's columns, and Unavailable if there is too little text so far to tell.
absl::StatusOr<Dialect> DetectDialect(Sample sample, const proto::Format& format,
                                      RecordDecoder& decoder);

}  // namespace weir::formats
