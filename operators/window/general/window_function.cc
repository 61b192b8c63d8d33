#include "operators/window/general/window_function.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/window/general/plugin_parts.h"

namespace weir::operators {

absl::StatusOr<WindowFunction> WindowFunction::Create(const proto::Window& spec, Schema input) {
  WindowFunction function;
  WEIR_ASSIGN_OR_RETURN(function.inputs_, expr::AggregateInputs::Compile(spec.aggregates()));
  function.aggregates_ = std::make_unique<WindowAggregates>(spec.aggregates());
  WEIR_RETURN_IF_ERROR(function.aggregates_->status());
  if (spec.has_function()) {
    function.plugin_ = std::make_shared<PluginWindowFunction>(spec, input);
    WEIR_RETURN_IF_ERROR(function.plugin_->status());
  }
  if (spec.has_evictor()) {
    WEIR_ASSIGN_OR_RETURN(function.evictor_, Evictor::Create(spec.evictor(), input));
  }
  function.input_ = std::move(input);
  return function;
}

void WindowFunction::Accumulate(WindowState& window, const expr::AggregateBatch& inputs,
                                uint32_t row, int64_t arrival) {
  // At least one, so that has_content() is true even without aggregates.
  if (window.accumulators.empty()) window.accumulators.resize(std::max<size_t>(1, inputs.size()));
  aggregates_->Add(window.accumulators, inputs, row, arrival);
}

absl::Status WindowFunction::Add(WindowState& window, const Batch& batch,
                                 const expr::AggregateBatch& inputs, uint32_t row,
                                 int64_t arrival) {
  if (!keeps_rows()) {
    Accumulate(window, inputs, row, arrival);
    return aggregates_->status();
  }
  scratch_.Clear();
  EncodeRow(batch.columns, row, scratch_);
  window.rows.push_back(
      {arrival, batch.times ? batch.times->Int(row) : kNoRowTime, std::string(scratch_.view())});
  window.row_bytes += scratch_.size();
  return absl::OkStatus();
}

void WindowFunction::Merge(WindowState& window, WindowState& other) {
  const auto middle = std::ssize(window.rows);
  std::ranges::move(other.rows, std::back_inserter(window.rows));
  std::ranges::inplace_merge(window.rows, window.rows.begin() + middle, {}, &BufferedRow::arrival);
  window.row_bytes += other.row_bytes;

  if (window.accumulators.empty()) {
    window.accumulators = std::move(other.accumulators);
  } else if (!other.accumulators.empty()) {
    aggregates_->Merge(window.accumulators, other.accumulators);
  }
}

void WindowFunction::Purge(WindowState& window) {
  window.accumulators.clear();
  window.rows.clear();
  window.row_bytes = 0;
}

absl::Status WindowFunction::Aggregate(WindowState& window) {
  if (window.rows.empty()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const expr::AggregateBatch inputs,
                        inputs_.Evaluate(DecodeRows(input_, window.rows)));
  for (uint32_t row = 0; row < window.rows.size(); ++row) Accumulate(window, inputs, row, row);
  return absl::OkStatus();
}

absl::StatusOr<bool> WindowFunction::AppendAggregates(WindowState& window, Timing timing,
                                                      WindowRows& results) {
  WEIR_RETURN_IF_ERROR(Aggregate(window));
  for (size_t i = 0; i < results.aggregates().size(); ++i) {
    aggregates_->AppendResult(window.accumulators, i, timing, results.aggregate(i));
  }
  if (evictor_) window.accumulators.clear();
  WEIR_RETURN_IF_ERROR(aggregates_->status());
  return true;
}

absl::StatusOr<bool> WindowFunction::ApplyPlugin(const WindowState& window, std::string_view key,
                                                 WindowRows& results) {
  WEIR_ASSIGN_OR_RETURN(const size_t count, plugin_->Apply(DecodeRows(input_, window.rows), key,
                                                           window.span, results.aggregates()));
  for (size_t row = 1; row < count; ++row) results.EndWindow(key, window.span);
  return count > 0;
}

absl::StatusOr<bool> WindowFunction::Fire(WindowState& window, std::string_view key, Timing timing,
                                          WindowRows& results) {
  if (evictor_ && !evictor_->acts_after()) WEIR_RETURN_IF_ERROR(evictor_->Evict(window));
  if (!window.has_content()) return false;
  WEIR_ASSIGN_OR_RETURN(const bool fired, plugin_ ? ApplyPlugin(window, key, results)
                                                  : AppendAggregates(window, timing, results));
  if (evictor_ && evictor_->acts_after()) WEIR_RETURN_IF_ERROR(evictor_->Evict(window));
  return fired;
}

}  // namespace weir::operators
