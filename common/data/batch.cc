#include "common/data/batch.h"

#include <utility>

namespace weir {

Batch Batch::Of(std::vector<Column> columns, size_t rows) {
  Batch batch{.rows = rows};
  batch.columns.reserve(columns.size());
  for (Column& column : columns) batch.columns.push_back(Share(std::move(column)));
  return batch;
}

Batch Batch::OfWatermark(int64_t watermark) { return {.watermarks = {{0, watermark}}}; }

size_t Batch::memory_bytes() const {
  size_t bytes = watermarks.size() * sizeof(WatermarkAdvance) + kinds.size() +
                 (times ? times->memory_bytes() : 0);
  for (const ColumnPtr& column : columns) bytes += column->memory_bytes();
  return bytes;
}

void Batch::CoalesceWatermarks() {
  size_t kept = 0;
  for (const WatermarkAdvance& advance : watermarks) {
    if (kept == 0 || watermarks[kept - 1].rows != advance.rows) ++kept;
    watermarks[kept - 1] = advance;
  }
  watermarks.resize(kept);
}

Batch Batch::Take(std::span<const uint32_t> kept) const {
  if (kept.size() == rows) return *this;
  Batch taken{.rows = kept.size(), .side = side};
  taken.watermarks.reserve(watermarks.size());
  size_t before = 0;
  for (const WatermarkAdvance& advance : watermarks) {
    while (before < kept.size() && kept[before] < advance.rows) ++before;
    taken.AddWatermark(before, advance.watermark);
  }
  if (kept.empty()) return taken;

  for (const ColumnPtr& column : columns) {
    taken.columns.push_back(Share(column->Take(kept)));
    if (column == times) taken.times = taken.columns.back();
  }
  if (times && !taken.times) taken.times = Share(times->Take(kept));
  if (!kinds.empty()) {
    taken.kinds.reserve(kept.size());
    for (const uint32_t row : kept) taken.kinds.push_back(kinds[row]);
  }
  return taken;
}

}  // namespace weir
