#include "common/data/batch_codec.h"

#include <algorithm>

namespace weir {
namespace {

// Where the event times are. Usually they are one of the columns, and travel only once.
constexpr uint64_t kNoTimes = 0;
constexpr uint64_t kOwnTimes = 1;
constexpr uint64_t kTimesInFirstColumn = 2;

}  // namespace

void EncodeBatch(const Batch& batch, ByteBuffer& out) {
  out.AppendVarint(batch.rows);
  out.AppendVarint(batch.watermarks.size());
  for (const WatermarkAdvance& advance : batch.watermarks) {
    out.AppendFixed(advance.rows);
    out.AppendFixed(advance.watermark);
  }
  if (batch.rows == 0) return;

  for (const ColumnPtr& column : batch.columns) column->Encode(out);
  const auto shared = std::ranges::find(batch.columns, batch.times);
  if (!batch.times) {
    out.AppendVarint(kNoTimes);
  } else if (shared != batch.columns.end()) {
    out.AppendVarint(kTimesInFirstColumn + (shared - batch.columns.begin()));
  } else {
    out.AppendVarint(kOwnTimes);
    batch.times->Encode(out);
  }
  out.AppendVarint(batch.kinds.size());
  out.AppendArray<RowKind>(batch.kinds);
}

absl::StatusOr<Batch> DecodeBatch(const Schema& schema, std::string_view bytes) {
  ByteReader in(bytes);
  Batch batch{.rows = in.ReadVarint()};
  batch.watermarks.resize(in.ReadCount(sizeof(uint32_t) + sizeof(int64_t)));
  uint32_t least_rows = 0;
  for (WatermarkAdvance& advance : batch.watermarks) {
    advance = {in.ReadFixed<uint32_t>(), in.ReadFixed<int64_t>()};
    if (advance.rows < least_rows || advance.rows > batch.rows) in.Fail();
    least_rows = advance.rows;
  }

  if (batch.rows > 0) {
    for (const Field& field : schema) {
      batch.columns.push_back(Share(Column::Decode(field.type, batch.rows, in)));
    }
    const uint64_t place = in.ReadVarint();
    if (place == kOwnTimes) {
      batch.times = Share(Column::Decode(Type::kTimestampLtz, batch.rows, in));
    } else if (place != kNoTimes) {
      const uint64_t column = place - kTimesInFirstColumn;
      if (column < schema.size() && schema[column].type.layout() == Layout::kWord) {
        batch.times = batch.columns[column];
      } else {
        in.Fail();
      }
    }
    batch.kinds.resize(in.ReadCount(sizeof(RowKind)));
    in.ReadArray<RowKind>(batch.kinds);
    if (!batch.kinds.empty() &&
        (batch.kinds.size() != batch.rows || std::ranges::max(batch.kinds) > RowKind::kDelete)) {
      in.Fail();
    }
  }
  if (!in.ok() || !in.done()) return Damaged("a batch of {} bytes is malformed", bytes.size());
  return batch;
}

}  // namespace weir
