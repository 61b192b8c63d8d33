#include "operators/window/window_operator.h"

#include <utility>

namespace weir::operators {

WindowOperator::WindowOperator(Stored stored)
    : KeyedOperator(std::move(stored)),
      keys_(std::vector(spec().key_columns().begin(), spec().key_columns().end())),
      results_(spec(), FromProto(context().node().schema())) {}

absl::Status WindowOperator::Start() {
  WEIR_ASSIGN_OR_RETURN(inputs_, expr::AggregateInputs::Compile(spec().aggregates()));
  // Resend the restored watermark, since the input may take long to pass it again.
  if (watermark() != kMinTime) results_.AddWatermark(watermark());
  return absl::OkStatus();
}

absl::Status WindowOperator::Process(const Batch& batch) {
  expr::AggregateBatch inputs;
  if (batch.rows > 0) {
    keys_.Load(batch);
    WEIR_ASSIGN_OR_RETURN(inputs, inputs_.Evaluate(batch));
  }
  const Rows rows{batch, keys_, inputs};
  uint32_t next = 0;
  for (const WatermarkAdvance& advance : batch.watermarks) {
    if (advance.watermark <= watermark()) continue;  // Possible after a restore.
    const bool splits_batch = advance.watermark >= NextSplitWatermark();
    if (splits_batch)
      WEIR_RETURN_IF_ERROR(AddRows(rows, std::exchange(next, advance.rows), advance.rows));
    const int64_t before = watermark();
    AdvanceWatermark(advance.watermark);
    if (splits_batch) WEIR_RETURN_IF_ERROR(OnWatermark(before));
    results_.AddWatermark(watermark());
  }
  WEIR_RETURN_IF_ERROR(AddRows(rows, next, static_cast<uint32_t>(batch.rows)));
  WEIR_RETURN_IF_ERROR(FlushResults());
  WEIR_RETURN_IF_ERROR(EmitLateRows(batch));
  return AfterBatch();
}

absl::Status WindowOperator::EndResult(std::string_view key, Span window) {
  results_.EndWindow(key, window);
  return results_.full() ? FlushResults() : absl::OkStatus();
}

}  // namespace weir::operators
