// What the parts of a decoder share. Text becomes rows in three steps:
//
//   detect.h          the start of a file  ->  its Dialect
//   framing.h         text                 ->  Records
//   record_decoder.h  Records              ->  rows and bad rows
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/time/timestamp.h"

namespace weir::formats {

inline constexpr size_t kNowhere = std::string_view::npos;

// A record beyond either limit is a bad row.
inline constexpr size_t kMaxRecordBytes = 8 << 20;
inline constexpr int kMaxNesting = 128;

// The text of what should be one row.
struct Record {
  std::string_view text;
  int64_t position = 0;         // Its first line, or its offset.
  const char* fault = nullptr;  // Why it is a bad row, if that is known without decoding it.
};

// How numbers and dates are spelled.
struct Conventions {
  char decimal = 0;              // '.' or ','; zero while unknown.
  bool point_may_group = false;  // 1.234 might be a thousand and more, as it can in "a;1.234".
  DateOrder date_order = DateOrder::kUnknown;
};

// How one file, or every message of a topic, is written.
struct Dialect {
  enum class Shape {
    kJsonLines,
    kJsonObjects,  // One after another, each over any number of lines.
    kJsonArray,
    kCsv,
    kLines,  // Each is a record, even if it is empty.
  };

  Shape shape = Shape::kJsonLines;
  char newline = '\n';
  Conventions conventions;
  size_t start_byte = 0;  // After any byte-order mark, title, header or opening bracket.

  // The rest is for CSV.
  char delimiter = ',';
  char quote = '"';  // Zero for none, as is the next.
  char escape = 0;
  bool comments = false;             // A line that starts with # is one.
  bool keep_blank_lines = false;     // They are records.
  bool spaced = false;               // Spaces after a delimiter are layout, not text.
  bool skip_empty_rows = false;      // A line of nothing but delimiters is a blank line.
  std::vector<int> field_of_column;  // Negative for a column that is not in the payload.
  size_t least_fields = 0;
  size_t most_fields = 0;  // Greater if the header ends in fields without a name.
  std::string header;      // The line that names the columns, if there is one.
  std::vector<std::string> header_names;
};

}  // namespace weir::formats
