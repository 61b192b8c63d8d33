#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "operators/core/operator.h"
#include "operators/core/rate_limiter.h"
#include "operators/source/split_set.h"
#include "operators/source/watermark_aligner.h"

namespace weir::operators {

// Drives a source connector at the head of a chain. The task calls Step instead of Process.
class SourceOperator final : public Operator {
 public:
  // `wake` is called, from any thread, when another Step may be worth it.
  static absl::StatusOr<std::unique_ptr<SourceOperator>> Open(const OperatorContext& context,
                                                              std::function<void()> wake,
                                                              WatermarkAligner::Announce announce);

  // `reader` serves the node in `context`.
  SourceOperator(const OperatorContext& context, std::unique_ptr<connectors::SourceReader> reader,
                 WatermarkAligner::Announce announce);

  // Does a small amount of work, such as emitting one batch of at most `max_rows`. Returns how many
  // microseconds the task may wait before the next step, unless it is woken.
  //
  // The first step, and one that ends idleness, emit nothing, so that the task can pass activity()
  // on ahead of any row.
  absl::StatusOr<int64_t> Step(size_t max_rows);

  Activity activity() const { return activity_.value_or(Activity::kIdle); }
  bool ended() const { return splits_.ended(); }

  void OnSlowestOther(std::optional<int64_t> watermark);

  absl::Status Process(const Batch& batch) override { return context_.output->Emit(batch); }
  absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier barrier) override;
  absl::Status OnCheckpointComplete(CheckpointId id) override;
  void Report(proto::NodeReport& report) const override;

 private:
  const proto::Source& spec() const { return context_.node().source(); }

  absl::Status AdoptNewSplits();
  double OwnShareOfRate() const;
  absl::Status Read(SplitSet::NextRead next);
  absl::Status EmitBadRows(const std::vector<formats::BadRow>& bad_rows);

  const OperatorContext context_;
  const Clock& clock_;
  const std::unique_ptr<connectors::SourceReader> reader_;
  // By split name, until the reader delivers that split.
  std::map<std::string, const proto::SourceState::Entry*> restored_;
  SplitSet splits_;
  std::optional<WatermarkAligner> aligner_;  // Only if there are other subtasks to align with.
  RateLimiter limiter_;
  std::optional<Activity> activity_;
  proto::RowCounts counts_;
  std::string first_skipped_;
  std::string first_nulled_;

  // Of the checkpoint in flight.
  CheckpointId snapshot_id_;
  std::vector<proto::Split> snapshot_;
};

}  // namespace weir::operators
