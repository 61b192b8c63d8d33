#include "operators/window/general/evictor.h"

#include <algorithm>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/window/general/plugin_parts.h"

namespace weir::operators {

Batch DecodeRows(const Schema& input, const std::vector<BufferedRow>& rows) {
  std::vector<Column> columns = MakeColumns(input);
  for (const BufferedRow& row : rows) DecodeRow(row.bytes, columns);
  Batch batch = Batch::Of(std::move(columns), rows.size());
  if (rows.empty() || rows.front().time == kNoRowTime) return batch;
  std::vector<int64_t> times(rows.size());
  std::ranges::transform(rows, times.begin(), &BufferedRow::time);
  batch.times = Share(Column(Type::kTimestampLtz, std::move(times)));
  return batch;
}

absl::StatusOr<Evictor> Evictor::Create(const proto::Evictor& spec, Schema input) {
  Evictor evictor;
  evictor.spec_ = spec;
  evictor.input_ = std::move(input);
  if (spec.has_delta()) {
    WEIR_ASSIGN_OR_RETURN(evictor.delta_, Delta::Compile(spec.delta()));
  }
  if (spec.has_plugin()) {
    evictor.plugin_ = std::make_shared<PluginEvictor>(spec.plugin());
    WEIR_RETURN_IF_ERROR(evictor.plugin_->status());
  }
  return evictor;
}

absl::StatusOr<std::vector<bool>> Evictor::RowsToKeep(const WindowState& window) const {
  const std::vector<BufferedRow>& rows = window.rows;
  if (plugin_) return plugin_->RowsToKeep(DecodeRows(input_, rows), window.span);
  std::vector<bool> stays(rows.size());
  if (delta_) {
    const Batch batch = DecodeRows(input_, rows);
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr distances,
                          delta_->Measure(batch, batch, static_cast<uint32_t>(rows.size() - 1)));
    for (size_t i = 0; i < rows.size(); ++i) {
      stays[i] = distances->IsNull(i) || !(distances->Double(i) >= delta_->threshold());
    }
  } else if (spec_.has_keep_ms()) {
    const int64_t latest = std::ranges::max_element(rows, {}, &BufferedRow::time)->time;
    for (size_t i = 0; i < rows.size(); ++i) stays[i] = latest - rows[i].time < spec_.keep_ms();
  } else {
    std::fill(stays.end() - std::min(std::ssize(rows), spec_.keep_rows()), stays.end(), true);
  }
  return stays;
}

absl::Status Evictor::Evict(WindowState& window) const {
  if (window.rows.empty()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::vector<bool> stays, RowsToKeep(window));
  size_t kept = 0;
  for (size_t i = 0; i < stays.size(); ++i) {
    if (stays[i]) {
      std::swap(window.rows[kept++], window.rows[i]);
    } else {
      window.row_bytes -= window.rows[i].bytes.size();
    }
  }
  window.rows.resize(kept);
  return absl::OkStatus();
}

}  // namespace weir::operators
