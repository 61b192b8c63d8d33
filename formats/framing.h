// Finds where records begin and end, without decoding them. Where a record is broken, it ends as
// early as it can, so that it does not take the good one after it along.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "formats/record.h"

namespace weir::formats {

inline constexpr const char* kRecordTooLong = "the record is longer than the limit of 8 MiB";
static_assert(kMaxRecordBytes == 8 << 20);

// All that framing remembers between two records.
struct FramePosition {
  int64_t line = 1;
  bool in_long_line = false;  // The rest of the line belongs to a record that was too long.
};

struct Frames {
  size_t bytes = 0;       // How much of the text the records and the space between them take.
  bool finished = false;  // The text was the last, and all of it is taken.
};

// Replaces `records` by up to `most_records` from the start of `text`, and moves `position` past
// them. Unless `text` is the last, a record that might go on is left for a call with more text;
// kMaxRecordBytes and one more are always enough. The records do not depend on how text arrives.
//
// Fails only for a JSON value that is too long and is not on a line of its own.
absl::StatusOr<Frames> FrameRecords(std::string_view text, bool is_last, const Dialect& dialect,
                                    size_t most_records, FramePosition& position,
                                    std::vector<Record>& records);

}  // namespace weir::formats
