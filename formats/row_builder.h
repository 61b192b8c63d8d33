#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "formats/record.h"
#include "formats/split_read.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// A record's text as BadRow::raw has it.
std::string RawText(std::string_view text);

// Collects one SplitRead after another. The caller appends a row's values to the columns, and then
// keeps the row or refuses it, which takes back whatever was appended.
class RowBuilder {
 public:
  // Words a position for a bad row: "views.jsonl line 7".
  using Locator = std::function<std::string(int64_t)>;

  RowBuilder(Schema schema, const proto::SourceTime& time);

  void Begin(int64_t latest_time_ms, size_t expected_rows, Locator locate);

  std::vector<Column>& columns() { return columns_; }
  size_t rows() const { return read_.positions.size(); }
  int time_column() const { return time_column_; }  // Negative without event time.

  // Keeps the row, unless its event time is null or too far ahead. Then call RefuseForTime.
  bool TryKeep(int64_t position) {
    if (time_column_ >= 0) {
      const Column& times = columns_[time_column_];
      if (times.IsNull(rows()) || times.Int(rows()) > latest_time_ms_) return false;
    }
    read_.positions.push_back(position);
    return true;
  }

  // `hint` ends the message about a null.
  void RefuseForTime(const Record& record, std::string_view hint = "");
  void Refuse(const Record& record, std::string error);

  void CountTombstone() { ++read_.tombstones; }

  // A field of the row in hand was read as NULL, in spite of `error`. It counts if the row is kept.
  void CountNulled(int column, const absl::Status& error);
  // Takes those counts back, and leaves the row's values alone.
  void UncountNulled();

  // Takes back the row's values and says nothing.
  void Undo();

  SplitRead Finish();

 private:
  Schema schema_;
  int time_column_;
  std::vector<size_t> bytes_per_row_;  // Of each column in the last read, to size the next.
  int64_t latest_time_ms_ = kMaxTime;
  Locator locate_;
  std::vector<Column> columns_;
  SplitRead read_;
  size_t first_nulled_row_ = 0;
  size_t last_nulled_row_ = 0;
  int64_t nulled_in_last_row_ = 0;
};

}  // namespace weir::formats
