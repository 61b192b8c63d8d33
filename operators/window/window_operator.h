#pragma once

#include "common/data/key.h"
#include "expr/aggregates/aggregate_input.h"
#include "operators/core/keyed_operator.h"
#include "operators/window/window_rows.h"

namespace weir::operators {

// The base of the sliced and the general window operator. It splits each batch at the watermarks
// that matter, and builds the results.
class WindowOperator : public KeyedOperator {
 public:
  absl::Status Process(const Batch& batch) override;

 protected:
  struct Rows {
    const Batch& batch;
    const BatchKeys& keys;
    const expr::AggregateBatch& inputs;
  };

  explicit WindowOperator(Stored stored);

  absl::Status Start() override;

  // Watermarks below this neither fire a window nor make a row late, so they do not split a batch.
  virtual int64_t NextSplitWatermark() const = 0;

  // Adds rows [begin, end). watermark() may be ahead of them, but never by enough to matter.
  virtual absl::Status AddRows(const Rows& rows, uint32_t begin, uint32_t end) = 0;

  // Fires the windows that are due now that watermark() has advanced from `before`.
  virtual absl::Status OnWatermark(int64_t before) = 0;

  // For compaction and spilling.
  virtual absl::Status AfterBatch() = 0;

  const proto::Window& spec() const { return context().node().window(); }

  bool FiredBeforeRestore(int key_group, Span window) const {
    return window.last() <= RestoredWatermarkOf(key_group);
  }

  int KeyGroupOfRow(const Rows& rows, size_t row) const {
    return KeyGroupOfHash(rows.keys.hash(row));
  }

  // A result is appended to results(), and completed by EndResult.
  WindowRows& results() { return results_; }
  absl::Status EndResult(std::string_view key, Span window);
  absl::Status FlushResults() { return context().output->Emit(results_.Take()); }

 private:
  expr::AggregateInputs inputs_;
  BatchKeys keys_;
  WindowRows results_;
};

}  // namespace weir::operators
