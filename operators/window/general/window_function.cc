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
  for (int i = 0; i < spec.aggregates_size(); ++i) {
    function.aggregators_.push_back(Aggregator::Create(spec.aggregates(), i));
    if (const absl::Status* status = function.aggregators_.back()->status()) {
      function.statuses_.push_back(status);
    }
  }
  WEIR_RETURN_IF_ERROR(function.status());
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

absl::Status WindowFunction::status() const {
  for (const absl::Status* status : statuses_) WEIR_RETURN_IF_ERROR(*status);
  return absl::OkStatus();
}

void WindowFunction::Accumulate(WindowState& window,
                                const std::vector<expr::AggregateInput>& inputs, uint32_t row,
                                int64_t arrival) {
  // A window without aggregates still needs to know that it has had a row.
  if (window.accumulators.empty()) window.accumulators.resize(std::max<size_t>(1, inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].Takes(row)) aggregators_[i]->Add(window.accumulators[i], inputs[i], row, arrival);
  }
}

absl::Status WindowFunction::Add(WindowState& window, const Batch& batch,
                                 const std::vector<expr::AggregateInput>& inputs, uint32_t row,
                                 int64_t arrival) {
  if (!keeps_rows()) {
    Accumulate(window, inputs, row, arrival);
    return status();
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
  std::ranges::inplace_merge(window.rows, window.rows.begin() + middle, {}, &KeptRow::arrival);
  window.row_bytes += other.row_bytes;

  if (window.accumulators.empty()) {
    window.accumulators = std::move(other.accumulators);
  } else if (!other.accumulators.empty()) {
    for (size_t i = 0; i < aggregators_.size(); ++i) {
      aggregators_[i]->Merge(window.accumulators[i], std::move(other.accumulators[i]));
    }
  }
}

void WindowFunction::Purge(WindowState& window) {
  window.accumulators.clear();
  window.rows.clear();
  window.row_bytes = 0;
}

absl::Status WindowFunction::Aggregate(WindowState& window) {
  if (window.rows.empty()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::vector<expr::AggregateInput> inputs,
                        inputs_.Evaluate(DecodeKeptRows(input_, window.rows)));
  for (uint32_t row = 0; row < window.rows.size(); ++row) Accumulate(window, inputs, row, row);
  return absl::OkStatus();
}

absl::StatusOr<bool> WindowFunction::AppendAggregates(WindowState& window, Timing timing,
                                                      WindowRows& results) {
  WEIR_RETURN_IF_ERROR(Aggregate(window));
  for (size_t i = 0; i < aggregators_.size(); ++i) {
    aggregators_[i]->AppendResult(window.accumulators[i], timing, results.aggregate(i));
  }
  if (evictor_) window.accumulators.clear();
  WEIR_RETURN_IF_ERROR(status());
  return true;
}

absl::StatusOr<bool> WindowFunction::ApplyPlugin(const WindowState& window, std::string_view key,
                                                 WindowRows& results) {
  WEIR_ASSIGN_OR_RETURN(const size_t count, plugin_->Apply(DecodeKeptRows(input_, window.rows), key,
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
