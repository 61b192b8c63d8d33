// The result of reading some records of a split.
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
  std::string error;     // Names the column at fault, if any, and the setting that would help.
  std::string raw;       // The record. One that is over the size limit is cut short.
  bool ahead = false;    // Its only fault is an event time beyond ReadLimits::latest_time_ms.
  size_t record = 0;     // The index of its record in the read. Bad rows are sorted by this.
};

struct ReadLimits {
  size_t rows = 1;  // Records of any kind: good, bad or tombstone.
  int64_t latest_time_ms = kMaxTime;
};

struct SplitRead {
  // Has only columns and row kinds. A record whose event time is null is a bad row, unless it
  // deletes a row by its key.
  Batch batch;
  std::vector<int64_t> positions;  // Each row's line or offset, for SplitReader::Describe.
  std::vector<BadRow> bad_rows;
  int64_t tombstones = 0;
  int64_t missing = 0;       // Offsets that the broker no longer had, and the job skipped.
  int64_t nulled = 0;        // Fields that were read as NULL because of ignore-parse-errors.
  std::string first_nulled;  // The position and the error of the first such field.
};

}  // namespace weir::formats
