#include "operators/window/general/evictor.h"

#include <algorithm>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/window/general/plugin_parts.h"

namespace weir::operators {

Batch DecodeKeptRows(const Schema& input, const std::vector<KeptRow>& rows) {
  std::vector<Column> columns = MakeColumns(input);
  for (const KeptRow& row : rows) DecodeRow(row.bytes, columns);
  Batch batch = Batch::Of(std::move(columns), rows.size());
  if (rows.empty() || rows.front().time == kNoRowTime) return batch;
  std::vector<int64_t> times(rows.size());
  std::ranges::transform(rows, times.begin(), &KeptRow::time);
  batch.times = Share(Column(Type::kTimestampLtz, std::move(times)));
  return batch;
}

Evictor::Evictor(proto::Evictor spec, Schema input)
    : spec_(std::move(spec)), input_(std::move(input)) {}

absl::StatusOr<Evictor> Evictor::Create(const proto::Evictor& spec, Schema input) {
  Evictor evictor(spec, std::move(input));
  if (spec.has_delta()) {
    WEIR_ASSIGN_OR_RETURN(evictor.delta_, Delta::Compile(spec.delta()));
  }
  if (spec.has_plugin()) {
    evictor.plugin_ = std::make_shared<PluginEvictor>(spec.plugin());
    WEIR_RETURN_IF_ERROR(evictor.plugin_->status());
  }
  return evictor;
}

// Returns, for each row, whether it stays.
absl::StatusOr<std::vector<bool>> Evictor::Judge(const WindowState& window) const {
  const std::vector<KeptRow>& rows = window.rows;
  if (plugin_) return plugin_->Judge(DecodeKeptRows(input_, rows), window.span);
  std::vector<bool> stays(rows.size());
  if (delta_) {
    const Batch batch = DecodeKeptRows(input_, rows);
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr distances,
                          delta_->Measure(batch, batch, static_cast<uint32_t>(rows.size() - 1)));
    for (size_t i = 0; i < rows.size(); ++i) {
      stays[i] = distances->IsNull(i) || !(distances->Double(i) >= delta_->threshold());
    }
  } else if (spec_.has_keep_ms()) {
    const int64_t latest = std::ranges::max_element(rows, {}, &KeptRow::time)->time;
    for (size_t i = 0; i < rows.size(); ++i) stays[i] = latest - rows[i].time < spec_.keep_ms();
  } else {
    std::fill(stays.end() - std::min(std::ssize(rows), spec_.keep_rows()), stays.end(), true);
  }
  return stays;
}

absl::Status Evictor::Evict(WindowState& window) const {
  if (window.rows.empty()) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::vector<bool> stays, Judge(window));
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
