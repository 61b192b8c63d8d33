#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "common/data/key.h"
#include "operators/core/operator.h"
#include "state/state_store.h"

namespace weir::operators {

// What all operators with state by key have in common: the store with its snapshots, a share of
// memory, the watermark and late rows.
class KeyedOperator : public Operator {
 public:
  // What is restored, and so can fail to be made.
  struct Stored {
    static absl::StatusOr<Stored> Open(const OperatorContext& context);

    OperatorContext context;
    std::unique_ptr<state::StateStore> store;
    std::vector<int64_t> watermarks;  // For each of the store's key groups.
    bool began_midstream = false;
  };

  absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier barrier) override;
  void Report(proto::NodeReport& report) const override;

 protected:
  explicit KeyedOperator(Stored stored);

  // Writes all that has changed to the store.
  virtual absl::Status WriteBack() = 0;

  const OperatorContext& context() const { return context_; }
  state::StateStore& store() { return *store_; }
  size_t memory_limit_bytes() const {
    return share_.limit_bytes() - std::min(store_->memory_bytes(), store_limit_bytes());
  }
  int KeyGroupOfHash(uint64_t hash) const { return KeyGroupOf(hash, key_groups_); }

  // After a restore it starts where it was, and the input may take a while to pass that.
  int64_t watermark() const { return watermark_; }
  void set_watermark(int64_t watermark) { watermark_ = watermark; }

  // The watermark that a key group goes by. Subtasks' watermarks can differ where an input was
  // idle, so a rescale may bring together groups that are ahead of others. Those stay ahead, or
  // their windows would fire twice.
  int64_t WatermarkOf(int key_group) const {
    return std::max(watermark_, RestoredWatermarkOf(key_group));
  }
  int64_t RestoredWatermarkOf(int key_group) const {
    return restored_watermarks_[key_group - store_->key_groups().first];
  }

  // Late rows are marked in order, then counted and put out once for their batch. Of a join's, only
  // those of the left side are put out. Fails if nothing reads them and the job has not agreed to
  // lose any: see SourceTime.disorder_unstated.
  void MarkLate(uint32_t row) { late_rows_.push_back(row); }
  absl::Status SetLateRowsAside(const Batch& batch);

  proto::RowCounts& counts() { return counts_; }

  // True if the operator began empty in a job that had read rows, as one does that an edit adds.
  // Those after it may then hold rows that it has never seen.
  bool began_midstream() const { return began_midstream_; }

 private:
  size_t store_limit_bytes() const { return share_.limit_bytes() / 5 * 2; }
  absl::Status RefuseLateRow(const Batch& batch, uint32_t row) const;

  const OperatorContext context_;
  const int key_groups_;
  const std::unique_ptr<state::StateStore> store_;
  const state::MemoryBudget::Share share_;
  const bool began_midstream_;
  const std::string unstated_disorder_;  // The sources that have it, for a message.
  RowList late_rows_;
  proto::RowCounts counts_;
  const std::vector<int64_t> restored_watermarks_;
  int64_t watermark_;
};

}  // namespace weir::operators
