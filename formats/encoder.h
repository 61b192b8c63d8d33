#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/data/batch.h"
#include "formats/value_writer.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// Writes rows as records of a format, which a source reads back as the same values.
//
// In a job file's CSV a null is an empty field, an empty string is "", and a nested value is its
// JSON. A table's records are Flink's. Only Debezium's format tells the kinds of rows.
class Encoder {
 public:
  Encoder(const proto::Format& format, const Schema& schema);

  // The line that goes above the rows of a file. Empty if there is none.
  const std::string& header() const { return header_; }
  std::string_view file_extension() const;

  void Append(const Batch& batch, ByteBuffer& out);

  // One row, without a line break.
  void AppendRow(const Batch& batch, size_t row, ByteBuffer& out);

  // Fails once a row has been beyond the format. What was appended must then not be used.
  absl::Status status() const;

 private:
  void AppendJsonRow(const Batch& batch, size_t row, ByteBuffer& out);
  void AppendChange(const Batch& batch, size_t row, ByteBuffer& out);
  void AppendRaw(const Column& column, size_t row, ByteBuffer& out) const;

  void AppendCsvRow(const Batch& batch, size_t row, ByteBuffer& out);
  void AppendCsvValue(const Column& column, size_t row, ByteBuffer& out);
  void AppendCsvText(std::string_view text, ByteBuffer& out) const;

  void AppendTableCsvValue(const Column& column, size_t row, ByteBuffer& out);
  void AppendTableCsvPart(const Column& column, size_t row, bool first);
  void AppendTableCsvText(std::string_view text, ByteBuffer& out) const;
  void QuoteIfHeader(size_t start, ByteBuffer& out) const;

  // Notes, for status(), that `text` would not be read back as it is.
  void Refuse(std::string_view text, std::string_view reason);

  proto::Format format_;
  ValueWriter values_;
  char delimiter_;
  char decimal_;
  std::optional<size_t> null_row_marker_;
  std::string header_;
  std::vector<std::string> json_names_;  // "name":
  ByteBuffer scratch_;
  int field_ = 0;  // Of a table's CSV record: the one being written.
  absl::Status fault_;
};

// Some of the columns, for a format that is given only those.
Schema ChooseFields(const Schema& schema, std::span<const int> columns);
Batch ChooseColumns(const Batch& batch, std::span<const int> columns);

}  // namespace weir::formats
