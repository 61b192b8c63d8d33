#include "formats/row_builder.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"

namespace weir::formats {

Schema SchemaOf(const DecoderSpec& spec) {
  Schema schema;
  for (const WantedColumn& column : spec.columns) schema.push_back(column.field);
  return schema;
}

RowBuilder::RowBuilder(Schema schema)
    : schema_(std::move(schema)), bytes_per_row_(schema_.size()) {}

void RowBuilder::Begin(const RecordBatch& input) {
  input_ = &input;
  first_record_ = input.records.data();
  Begin(input.records.size());
}

void RowBuilder::Begin(size_t expected_rows) {
  read_ = {};
  nulled_in_last_row_ = 0;
  read_.positions.reserve(expected_rows);
  columns_ = MakeColumns(schema_);
  constexpr size_t kMostReservedBytes = 1 << 20;
  for (size_t i = 0; i < columns_.size(); ++i) {
    columns_[i].Reserve(expected_rows,
                        std::min(expected_rows * bytes_per_row_[i], kMostReservedBytes));
  }
}

void RowBuilder::CountNulled(int column, const absl::Status& error) {
  if (read_.nulled++ == 0) {
    first_nulled_row_ = rows();
    read_.first_nulled =
        fmt::format("column {}: {}", Printable(schema_[column].name), MessageOf(error));
  }
  if (std::exchange(last_nulled_row_, rows()) != rows()) nulled_in_last_row_ = 0;
  ++nulled_in_last_row_;
}

void RowBuilder::UncountNulled() {
  if (last_nulled_row_ == rows()) read_.nulled -= std::exchange(nulled_in_last_row_, 0);
}

void RowBuilder::Undo() {
  UncountNulled();
  for (Column& column : columns_) column.Truncate(rows());
}

void RowBuilder::Reject(const Record& record, std::string error) {
  Undo();
  read_.bad_rows.push_back(input_->Reject(&record - first_record_, std::move(error)));
}

SplitRead RowBuilder::Finish() {
  for (size_t i = 0; i < columns_.size() && rows() > 0; ++i) {
    bytes_per_row_[i] = columns_[i].memory_bytes() / rows();
  }
  if (read_.nulled > 0) {
    const Record& record = input_->records[read_.positions[first_nulled_row_]];
    read_.first_nulled.insert(0, input_->locate(record.position) + ": ");
  }
  read_.batch = Batch::Of(std::exchange(columns_, {}), rows());
  return std::exchange(read_, {});
}

}  // namespace weir::formats
