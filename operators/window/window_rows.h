#pragma once

#include <string_view>

#include "operators/core/result_rows.h"
#include "operators/window/span.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// Builds batches of a window node's results: the key columns, the window's bounds unless it is
// global, then the aggregates.
class WindowRows : public ResultRows {
 public:
  WindowRows(const proto::Window& window, Schema schema);

  // To add a row, append its value to each aggregate's column, then call EndWindow.
  Column& aggregate(size_t index) { return columns()[first_aggregate_ + index]; }
  std::span<Column> aggregates() { return columns().subspan(first_aggregate_); }
  void EndWindow(std::string_view key, Span window);

 private:
  const size_t key_count_;
  const size_t first_aggregate_;
  const bool has_event_time_;
};

}  // namespace weir::operators
