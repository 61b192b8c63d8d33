#pragma once

#include <vector>

#include "common/data/key.h"
#include "expr/aggregates/aggregate_input.h"
#include "operators/core/keyed_operator.h"
#include "operators/window/window_rows.h"

namespace weir::operators {

// What the sliced and the general window operator have in common: walking a batch in step with its
// watermark, and results.
class WindowOperator : public KeyedOperator {
 public:
  // What both need, and what can fail to be made.
  struct Parts {
    static absl::StatusOr<Parts> Open(const OperatorContext& context);

    Stored stored;
    expr::AggregateInputs inputs;
  };

  absl::Status Process(const Batch& batch) override;

 protected:
  // A batch, with what has been worked out for all of its rows at once.
  struct Rows {
    const Batch& batch;
    const BatchKeys& keys;
    const std::vector<expr::AggregateInput>& inputs;
  };

  explicit WindowOperator(Parts parts);

  // Below this, a rise changes nothing about how rows are treated, so it need not cut the batch.
  virtual int64_t NextDecisiveWatermark() const = 0;

  // Takes rows [begin, end), which meet watermark() or one that is no different to them.
  virtual absl::Status AddRows(const Rows& rows, uint32_t begin, uint32_t end) = 0;

  // Fires what has come due now that watermark() has risen from `before`.
  virtual absl::Status OnWatermark(int64_t before) = 0;

  // After each batch: work that keeps memory and state in bounds.
  virtual absl::Status Tidy() = 0;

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
  const expr::AggregateInputs inputs_;
  BatchKeys keys_;
  WindowRows results_;
};

}  // namespace weir::operators
