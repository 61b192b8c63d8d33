#pragma once

#include <string_view>

#include "common/data/value_codec.h"
#include "operators/core/result_rows.h"
#include "operators/window/span.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// Builds batches of a window node's results: the key columns, the window's bounds unless it is
// global, then the aggregates.
class WindowRows : public ResultRows {
 public:
  WindowRows(const proto::Window& window, Schema schema)
      : ResultRows(std::move(schema)),
        key_count_(window.key_columns_size()),
        first_aggregate_(key_count_ + (window.shape() == proto::Window::GLOBAL ? 0 : 2)),
        has_event_time_(window.shape() != proto::Window::GLOBAL &&
                        window.time() == proto::Window::EVENT) {}

  // To add a row, append its value to each aggregate's column, then call EndWindow.
  Column& aggregate(size_t index) { return columns()[first_aggregate_ + index]; }
  std::span<Column> aggregates() { return columns().subspan(first_aggregate_); }

  void EndWindow(std::string_view key, Span window) {
    DecodeRow(key, columns().first(key_count_));
    if (first_aggregate_ > key_count_) {
      const int64_t ticks = columns()[key_count_].type().ticks_per_ms();
      columns()[key_count_].AppendInt(window.start * ticks);
      columns()[key_count_ + 1].AppendInt(window.end * ticks);
    }
    if (has_event_time_) AppendTime(window.last());
    EndRow();
  }

 private:
  const size_t key_count_;
  const size_t first_aggregate_;
  const bool has_event_time_;
};

}  // namespace weir::operators
