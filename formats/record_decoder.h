#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "formats/csv/csv.h"
#include "formats/json/connect_envelope.h"
#include "formats/json/json_parser.h"
#include "formats/json/json_shapes.h"
#include "formats/record.h"
#include "formats/row_builder.h"
#include "formats/split_read.h"
#include "formats/value_parser.h"
#include "proto/connector.pb.h"

namespace weir::formats {

// Turns a source's records into rows and bad rows. What becomes of a record depends on its text and
// its dialect alone, so one decoder can serve many splits in turn. Not thread-safe.
class RecordDecoder {
 public:
  // Fails if the format names a time zone that this machine does not know.
  static absl::StatusOr<std::unique_ptr<RecordDecoder>> Create(const proto::Source& spec,
                                                               const Schema& schema,
                                                               const JsonNaming& naming = {});

  // What the job declares, with defaults for the rest: JSON lines, or CSV with no header.
  const Dialect& declared_dialect() const { return declared_; }
  const Schema& schema() const { return schema_; }

  // The name of the field that a column reads: "user.id". Empty for a metadata column.
  const std::vector<std::string>& field_names() const { return field_names_; }

  // `dialect` lives until Finish.
  void Begin(const Dialect& dialect, int64_t latest_time_ms, size_t expected_rows,
             RowBuilder::Locator locate);
  void Decode(std::span<const Record> records);
  SplitRead Finish() { return builder_.Finish(); }

  // For the caller to append the metadata of one record to, before it decodes that record alone.
  std::vector<Column>& columns() { return builder_.columns(); }

  // What `records` tell of how their numbers and dates are spelled. Not between Begin and Finish.
  Evidence Weigh(const Dialect& dialect, std::span<const Record> records);

  std::vector<std::string> Warnings() const;

 private:
  RecordDecoder(const proto::Source& spec, Schema schema, const JsonNaming& naming,
                absl::TimeZone zone);

  // The first two return how many of `records` they took.
  size_t DecodeByShape(std::span<const Record> records);
  size_t DecodeByParser(std::span<const Record> records);
  size_t RunLength(std::span<const Record> records) const;
  void DecodeJson(const Record& record, bool by_shape);
  void DecodeCsv(const Record& record);
  void Keep(const Record& record) {
    if (!builder_.TryKeep(record.position)) RefuseForTime(record);
  }
  [[gnu::flatten]] size_t DecodeJsonRun(std::span<const Record> run);
  bool AppendJson(std::string_view text);
  void ChargeForShape(bool known);
  absl::Status AppendCsv(std::string_view text);
  bool ReordersHeader() const;
  absl::Status AppendCsvField(const CsvField& field, int column);
  absl::Status AppendTableCsvField(std::string_view text, int column, Column& out);
  absl::Status AppendTableCsvPart(std::string_view text, ValueParser& value, Column& out) const;
  bool IsNullLiteral(std::string_view text) const;
  std::string_view delimiter_key() const;
  std::string AdviceOnHeader(const Record& record) const;
  [[gnu::noinline]] void RefuseForTime(const Record& record);
  void RefuseText(const Record& record, std::string error);

  std::optional<proto::TableFormat> table_;
  bool headed_;
  bool has_tombstones_;  // A record may be JSON's null.
  Schema schema_;
  std::vector<std::string> field_names_;
  Dialect declared_;
  RowBuilder builder_;
  std::vector<ValueParser> values_;
  JsonParser json_;
  JsonShapes shapes_;
  ConnectEnvelope envelope_;
  int64_t shape_credit_;  // What shapes have saved, in records. While negative, they are not tried.
  bool weighing_ = false;
  const Dialect* dialect_ = nullptr;
  std::vector<CsvField> fields_;
  std::string scratch_;
};

}  // namespace weir::formats
