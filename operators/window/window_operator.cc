#include "operators/window/window_operator.h"

#include <utility>

namespace weir::operators {

absl::StatusOr<WindowOperator::Parts> WindowOperator::Parts::Open(const OperatorContext& context) {
  WEIR_ASSIGN_OR_RETURN(expr::AggregateInputs inputs,
                        expr::AggregateInputs::Compile(context.node().window().aggregates()));
  WEIR_ASSIGN_OR_RETURN(Stored stored, Stored::Open(context));
  return Parts{std::move(stored), std::move(inputs)};
}

WindowOperator::WindowOperator(Parts parts)
    : KeyedOperator(std::move(parts.stored)),
      inputs_(std::move(parts.inputs)),
      keys_(std::vector(spec().key_columns().begin(), spec().key_columns().end())),
      results_(spec(), FromProto(context().node().schema())) {
  // Whoever reads the results starts afresh, and the input may be slow to pass this again.
  if (watermark() != kMinTime) results_.Raise(watermark());
}

absl::Status WindowOperator::Process(const Batch& batch) {
  std::vector<expr::AggregateInput> inputs;
  if (batch.rows > 0) {
    keys_.Load(batch);
    WEIR_ASSIGN_OR_RETURN(inputs, inputs_.Evaluate(batch));
  }
  const Rows rows{batch, keys_, inputs};
  uint32_t next = 0;
  for (const Rise& rise : batch.rises) {
    if (rise.watermark <= watermark()) continue;  // Inputs catch up with it after a restore.
    const bool decisive = rise.watermark >= NextDecisiveWatermark();
    if (decisive) WEIR_RETURN_IF_ERROR(AddRows(rows, std::exchange(next, rise.rows), rise.rows));
    const int64_t before = watermark();
    set_watermark(rise.watermark);
    if (decisive) WEIR_RETURN_IF_ERROR(OnWatermark(before));
    results_.Raise(watermark());
  }
  WEIR_RETURN_IF_ERROR(AddRows(rows, next, static_cast<uint32_t>(batch.rows)));
  WEIR_RETURN_IF_ERROR(FlushResults());
  WEIR_RETURN_IF_ERROR(SetLateRowsAside(batch));
  return Tidy();
}

absl::Status WindowOperator::EndResult(std::string_view key, Span window) {
  results_.EndWindow(key, window);
  return results_.full() ? FlushResults() : absl::OkStatus();
}

}  // namespace weir::operators
