#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "expr/aggregates/aggregate_input.h"
#include "operators/window/general/aggregator.h"
#include "operators/window/general/evictor.h"
#include "operators/window/window_rows.h"

namespace weir::operators {

class PluginWindowFunction;

// Looks after the content of windows. Rows are aggregated as they come, unless there is an evictor
// or a plug-in's window function. Then they are kept, and gone through each time the window fires.
class WindowFunction {
 public:
  static absl::StatusOr<WindowFunction> Create(const proto::Window& spec, Schema input);

  // `inputs` are those of `batch`.
  absl::Status Add(WindowState& window, const Batch& batch,
                   const std::vector<expr::AggregateInput>& inputs, uint32_t row, int64_t arrival);

  // Moves the content of `other` into `window`. A failure shows in the Add that follows.
  void Merge(WindowState& window, WindowState& other);

  static void Purge(WindowState& window);

  // Evicts, and adds the window's results. Returns false if it has none, as when it is empty.
  // Otherwise the caller is to end the last of them.
  absl::StatusOr<bool> Fire(WindowState& window, std::string_view key, Timing timing,
                            WindowRows& results);

  // Turns the window's kept rows, if it has any, into accumulators.
  absl::Status Aggregate(WindowState& window);

  Aggregator& aggregator(size_t index) { return *aggregators_[index]; }

 private:
  WindowFunction() = default;

  void Accumulate(WindowState& window, const std::vector<expr::AggregateInput>& inputs,
                  uint32_t row, int64_t arrival);

  bool keeps_rows() const { return evictor_ || plugin_; }
  absl::Status status() const;
  absl::StatusOr<bool> AppendAggregates(WindowState& window, Timing timing, WindowRows& results);
  absl::StatusOr<bool> ApplyPlugin(const WindowState& window, std::string_view key,
                                   WindowRows& results);

  Schema input_;
  expr::AggregateInputs inputs_;
  std::vector<std::unique_ptr<Aggregator>> aggregators_;
  std::vector<const absl::Status*> statuses_;  // Of the aggregators that can fail.
  std::optional<Evictor> evictor_;
  std::shared_ptr<PluginWindowFunction> plugin_;
  ByteBuffer scratch_;
};

}  // namespace weir::operators
