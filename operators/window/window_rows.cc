#include "operators/window/window_rows.h"

#include <utility>

#include "common/data/value_codec.h"

namespace weir::operators {

WindowRows::WindowRows(const proto::Window& window, Schema schema)
    : ResultRows(std::move(schema)),
      key_count_(window.key_columns_size()),
      first_aggregate_(key_count_ + (window.shape() == proto::Window::GLOBAL ? 0 : 2)),
      has_event_time_(window.shape() != proto::Window::GLOBAL &&
                      window.time() == proto::Window::EVENT) {}

void WindowRows::EndWindow(std::string_view key, Span window) {
  DecodeRow(key, columns().first(key_count_));
  if (first_aggregate_ > key_count_) {
    const int64_t ticks = columns()[key_count_].type().ticks_per_ms();
    columns()[key_count_].AppendInt(window.start * ticks);
    columns()[key_count_ + 1].AppendInt(window.end * ticks);
  }
  if (has_event_time_) AppendTime(window.last());
  EndRow();
}

}  // namespace weir::operators
