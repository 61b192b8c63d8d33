// What decoding some records of a split gives.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/data/batch.h"
#include "common/time/clock.h"

namespace weir::formats {

// A record that did not become a row. Its strings are valid UTF-8.
struct BadRow {
  std::string position;  // "views.jsonl line 7", "views partition 0 offset 3".
  std::string error;     // Names the column, if one is at fault, and the key that would help.
  std::string raw;       // The record; cut if it is beyond the size limit.
  bool ahead = false;    // Its only fault is an event time beyond ReadLimits::latest_time_ms.
};

struct ReadLimits {
  size_t rows = 1;  // Records of any kind: good, bad or tombstone.
  int64_t latest_time_ms = kMaxTime;
};

struct SplitRead {
  // Columns and kinds only. A record whose event time is null is a bad row, unless it is a
  // tombstone that deletes a row.
  Batch batch;
  std::vector<int64_t> positions;  // Each row's line or offset, for SplitReader::Describe.
  std::vector<BadRow> bad_rows;
  int64_t tombstones = 0;
  int64_t missing = 0;  // Offsets that were gone, and that the job said to skip.
  int64_t nulled = 0;   // Fields that could not be parsed, and that the job said to read as NULL.
  std::string first_nulled;  // If there are any: the position of the first, and its error.
};

}  // namespace weir::formats
