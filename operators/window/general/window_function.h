#pragma once

#include <memory>
#include <optional>

#include "operators/window/general/evictor.h"
#include "operators/window/general/window_aggregates.h"
#include "operators/window/window_rows.h"

namespace weir::operators {

class PluginWindowFunction;

// Manages the content of windows. Rows are aggregated on arrival, unless there is an evictor or a
// plug-in window function. Then they are buffered, and processed at each firing.
class WindowFunction {
 public:
  static absl::StatusOr<WindowFunction> Create(const proto::Window& spec, Schema input);

  absl::Status Add(WindowState& window, const Batch& batch, const expr::AggregateBatch& inputs,
                   uint32_t row, int64_t arrival);

  // Moves the content of `other` into `window`. The next Add reports a failure.
  void Merge(WindowState& window, WindowState& other);

  static void Purge(WindowState& window);

  // Evicts, and appends the window's results. Returns false if there are none. Otherwise the caller
  // must call EndWindow for the last result.
  absl::StatusOr<bool> Fire(WindowState& window, std::string_view key, Timing timing,
                            WindowRows& results);

  // Aggregates the window's buffered rows, if any.
  absl::Status Aggregate(WindowState& window);

  WindowAggregates& aggregates() { return *aggregates_; }

 private:
  WindowFunction() = default;

  void Accumulate(WindowState& window, const expr::AggregateBatch& inputs, uint32_t row,
                  int64_t arrival);

  bool keeps_rows() const { return evictor_ || plugin_; }
  absl::StatusOr<bool> AppendAggregates(WindowState& window, Timing timing, WindowRows& results);
  absl::StatusOr<bool> ApplyPlugin(const WindowState& window, std::string_view key,
                                   WindowRows& results);

  Schema input_;
  expr::AggregateInputs inputs_;
  std::unique_ptr<WindowAggregates> aggregates_;
  std::optional<Evictor> evictor_;
  std::shared_ptr<PluginWindowFunction> plugin_;
  ByteBuffer scratch_;
};

}  // namespace weir::operators
