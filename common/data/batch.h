#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/data/column.h"

namespace weir {

// The watermark advanced to `watermark` after the first `rows` rows of a batch.
struct WatermarkAdvance {
  uint32_t rows = 0;
  int64_t watermark = 0;

  friend bool operator==(const WatermarkAdvance&, const WatermarkAdvance&) = default;
};

// As in Flink. A stream is insert-only unless the plan says otherwise. A retract stream retracts
// only rows that it has emitted, with exactly the same values. An upsert stream has a key and no
// kUpdateBefore, and exists only at sources and sinks.
enum class RowKind : uint8_t { kInsert, kUpdateBefore, kUpdateAfter, kDelete };

inline bool Retracts(RowKind kind) {
  return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete;
}

// What operators send each other: rows, and the watermarks between them. Copies are cheap, because
// they share columns. A batch without rows may still carry a watermark, and need not have columns.
struct Batch {
  // Shares `columns`, which all have `rows` rows.
  static Batch Of(std::vector<Column> columns, size_t rows);
  static Batch OfWatermark(int64_t watermark);

  // True if it has neither rows nor watermarks.
  bool empty() const { return rows == 0 && watermarks.empty(); }
  size_t memory_bytes() const;

  RowKind kind(size_t row) const { return kinds.empty() ? RowKind::kInsert : kinds[row]; }

  void AddWatermark(size_t after_rows, int64_t watermark) {
    watermarks.push_back({static_cast<uint32_t>(after_rows), watermark});
  }

  // Of watermarks with no row between them, keeps only the last. This does not change a window's
  // results. It can change those of a second window after it, for which the first one's results
  // arrive between the dropped watermarks.
  void CoalesceWatermarks();

  // The rows in `kept`, which is ascending. Each row keeps its position among the watermarks.
  Batch Take(std::span<const uint32_t> kept) const;

  size_t rows = 0;
  std::vector<ColumnPtr> columns;
  ColumnPtr times;  // Each row's event time, never null. Absent if rows have none.
  std::vector<WatermarkAdvance> watermarks;  // In order. Several may follow the same row.
  std::vector<RowKind> kinds;                // One for each row, or none if all are inserts.
  int side = 0;  // At a join: the Input.side of the input that it came from.
};

}  // namespace weir
