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

// Drives a source connector, at the head of a chain: it is stepped where other operators are fed.
class SourceOperator final : public Operator {
 public:
  // `wake` is called, from any thread, when another Step may be worth it.
  static absl::StatusOr<std::unique_ptr<SourceOperator>> Open(const OperatorContext& context,
                                                              std::function<void()> wake,
                                                              Pacer::Announce announce);

  // `reader` serves the node in `context`.
  SourceOperator(const OperatorContext& context, std::unique_ptr<connectors::SourceReader> reader,
                 Pacer::Announce announce);

  // Does one small thing, such as emitting a batch of at most `most_rows`. Returns how many
  // microseconds may pass before the next step, unless there is a wake-up.
  //
  // The first step, and one that ends idleness, emit nothing, so that the task can pass activity()
  // on ahead of any row.
  absl::StatusOr<int64_t> Step(size_t most_rows);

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
  absl::Status Read(SplitSet::Turn turn);
  absl::Status SetAside(const std::vector<formats::BadRow>& bad_rows);

  const OperatorContext context_;
  const Clock& clock_;
  const std::unique_ptr<connectors::SourceReader> reader_;
  // By the name of their split, until that is adopted.
  std::map<std::string, const proto::SourceState::Entry*> restored_;
  SplitSet splits_;
  std::optional<Pacer> pacer_;  // Only if other subtasks share the pace group.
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
