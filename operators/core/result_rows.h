#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "common/data/batch.h"

namespace weir::operators {

// A batch of results is emitted when it reaches either limit.
inline constexpr size_t kResultBatchRows = 4096;
inline constexpr size_t kResultBatchBytes = 1 << 20;

// Whether `columns`, which have `rows` rows, fill a batch. It is cheap enough to ask for each row.
inline bool FillsBatch(std::span<const Column> columns, size_t rows) {
  constexpr size_t kRowsPerCheck = 16;
  if (rows >= kResultBatchRows) return true;
  if (rows > kRowsPerCheck && rows % kRowsPerCheck > 1) return false;
  size_t bytes = 0;
  for (const Column& column : columns) bytes += column.memory_bytes();
  return bytes >= kResultBatchBytes;
}

// Builds batches of results a row at a time, with the watermarks between them.
class ResultRows {
 public:
  explicit ResultRows(Schema schema) : schema_(std::move(schema)), columns_(MakeColumns(schema_)) {}

  const Schema& schema() const { return schema_; }
  size_t size() const { return batch_.rows; }
  bool full() const { return FillsBatch(columns_, batch_.rows); }

  // To add a row, append a value to each column, then call EndRow. All rows have a time, or none.
  std::span<Column> columns() { return columns_; }
  void AppendTime(int64_t time) { times_.push_back(time); }
  void EndRow(RowKind kind = RowKind::kInsert) {
    if (kind != RowKind::kInsert || !batch_.kinds.empty()) {
      batch_.kinds.resize(batch_.rows, RowKind::kInsert);
      batch_.kinds.push_back(kind);
    }
    ++batch_.rows;
  }

  // The watermark rose after the rows so far.
  void AddWatermark(int64_t watermark) { batch_.AddWatermark(batch_.rows, watermark); }

  // All that was added since the last call.
  Batch Take() {
    Batch batch = std::exchange(batch_, {});
    if (batch.rows == 0) return batch;
    batch.columns = Batch::Of(std::exchange(columns_, MakeColumns(schema_)), batch.rows).columns;
    // Reserve for a next batch of similar size.
    for (size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].Reserve(batch.rows + batch.rows / 8, batch.columns[i]->memory_bytes() / 8 * 9);
    }
    if (!times_.empty())
      batch.times = Share(Column(Type::kTimestampLtz, std::exchange(times_, {})));
    return batch;
  }

 private:
  const Schema schema_;
  std::vector<Column> columns_;
  std::vector<int64_t> times_;
  Batch batch_;
};

}  // namespace weir::operators
