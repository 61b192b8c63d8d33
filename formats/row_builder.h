#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "formats/decoder.h"

namespace weir::formats {

// Builds one SplitRead after another. The caller appends a row's values to the columns, and then
// either keeps the row or rejects it, which removes whatever was appended.
class RowBuilder {
 public:
  explicit RowBuilder(Schema schema);

  // For rows that are decoded from `input`, which must live until Finish.
  void Begin(const RecordBatch& input);
  // `record` is one of the input's.
  void Keep(const Record& record) { Keep(&record - first_record_); }
  void Reject(const Record& record, std::string error);

  // For rows that are not decoded from records.
  void Begin(size_t expected_rows);
  void Keep(int64_t position) { read_.positions.push_back(position); }

  const Schema& schema() const { return schema_; }
  std::vector<Column>& columns() { return columns_; }
  size_t rows() const { return read_.positions.size(); }

  void CountTombstone() { ++read_.tombstones; }

  // A field of the current row had `error`, and was read as NULL. It counts if the row is kept.
  void CountNulled(int column, const absl::Status& error);
  // Resets that count for the current row, before the row is decoded again.
  void UncountNulled();

  // Removes the current row's values, without making a bad row.
  void Undo();

  SplitRead Finish();

 private:
  Schema schema_;
  std::vector<size_t> bytes_per_row_;  // Of each column in the last read, to size the next.
  const RecordBatch* input_ = nullptr;
  const Record* first_record_ = nullptr;
  std::vector<Column> columns_;
  SplitRead read_;
  size_t first_nulled_row_ = 0;
  size_t last_nulled_row_ = 0;
  int64_t nulled_in_last_row_ = 0;
};

// The columns that a decoder with this spec returns.
Schema SchemaOf(const DecoderSpec& spec);

}  // namespace weir::formats
