#include "formats/row_builder.h"

#include <algorithm>
#include <utility>

#include "common/base/text.h"
#include "formats/utf8.h"

namespace weir::formats {

std::string RawText(std::string_view text) {
  constexpr size_t kKeptOfLongRecord = 1024;
  if (text.size() > kMaxRecordBytes) return Excerpt(text, kKeptOfLongRecord);
  return IsUtf8(text) ? std::string(text) : Printable(text);
}

RowBuilder::RowBuilder(Schema schema, const proto::SourceTime& time)
    : schema_(std::move(schema)),
      time_column_(time.kind() == proto::SourceTime::EVENT ? time.column() : -1),
      bytes_per_row_(schema_.size()) {}

void RowBuilder::Begin(int64_t latest_time_ms, size_t expected_rows, Locator locate) {
  latest_time_ms_ = latest_time_ms;
  locate_ = std::move(locate);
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

void RowBuilder::Refuse(const Record& record, std::string error) {
  Undo();
  read_.bad_rows.push_back({locate_(record.position), std::move(error), RawText(record.text)});
}

void RowBuilder::RefuseForTime(const Record& record, std::string_view hint) {
  const Column& times = columns_[time_column_];
  const bool ahead = !times.IsNull(rows());
  const std::string fault = ahead ? FormatTimestamp(times.Int(rows())) +
                                        " is further ahead of the clock than `max_ahead` allows"
                                  : fmt::format("the event time is null or missing{}", hint);
  Refuse(record, fmt::format("column {}: {}", Printable(schema_[time_column_].name), fault));
  read_.bad_rows.back().ahead = ahead;
}

SplitRead RowBuilder::Finish() {
  for (size_t i = 0; i < columns_.size() && rows() > 0; ++i) {
    bytes_per_row_[i] = columns_[i].memory_bytes() / rows();
  }
  if (read_.nulled > 0) {
    read_.first_nulled.insert(0, locate_(read_.positions[first_nulled_row_]) + ": ");
  }
  read_.batch = Batch::Of(std::exchange(columns_, {}), rows());
  return std::exchange(read_, {});
}

}  // namespace weir::formats
