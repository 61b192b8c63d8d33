#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "common/base/check.h"
#include "common/data/key.h"
#include "operators/core/keyed_state.h"
#include "operators/core/operator.h"

namespace weir::operators {

// The base of all operators with keyed state. It owns the store and its snapshots, a share of
// memory, the watermark and the handling of late rows.
class KeyedOperator : public Operator {
 public:
  // The restored state.
  struct Stored {
    static absl::StatusOr<Stored> Open(const OperatorContext& context);

    OperatorContext context;
    std::unique_ptr<StateStore> store;
    std::vector<int64_t> watermarks;  // For each of the store's key groups.
    bool began_midstream = false;
  };

  // Restores the state, then constructs a `Derived` and starts it.
  template <typename Derived>
  static OpenedOperator Create(const OperatorContext& context) {
    WEIR_ASSIGN_OR_RETURN(Stored stored, Stored::Open(context));
    std::unique_ptr<KeyedOperator> made =
        std::make_unique<Derived>(context.node(), std::move(stored));
    WEIR_RETURN_IF_ERROR(made->Start());
    return made;
  }

  absl::StatusOr<std::optional<PendingState>> Snapshot(Barrier barrier) override;
  void Report(proto::NodeReport& report) const override;

 protected:
  explicit KeyedOperator(Stored stored);

  virtual absl::Status Start() = 0;

  // Writes all changed state to the store.
  virtual absl::Status WriteBack() = 0;

  const OperatorContext& context() const { return context_; }
  StateStore& store() { return *store_; }
  size_t memory_limit_bytes() const {
    return share_.limit_bytes() - std::min(store_->memory_bytes(), store_limit_bytes());
  }
  int KeyGroupOfHash(uint64_t hash) const {
    const int group = KeyGroupOf(hash, key_groups_);
    WEIR_CHECK(own_groups_.first <= group && group < own_groups_.end);
    return group;
  }

  // After a restore, this is the checkpointed watermark, which may be ahead of the input's.
  int64_t watermark() const { return watermark_; }
  void AdvanceWatermark(int64_t watermark) {
    WEIR_CHECK(watermark > watermark_);
    watermark_ = watermark;
  }

  // The watermark of one key group. Subtasks' watermarks can differ if an input was idle, so after
  // a rescale some key groups may be ahead of watermark(). They stay ahead, or their windows would
  // fire twice.
  int64_t WatermarkOf(int key_group) const {
    return std::max(watermark_, RestoredWatermarkOf(key_group));
  }
  int64_t RestoredWatermarkOf(int key_group) const {
    return restored_watermarks_[key_group - own_groups_.first];
  }

  // Mark late rows in order. EmitLateRows counts them and sends them to the side output; for a
  // join, only those of the left input. It fails if nothing reads them and the job has not agreed
  // to drop late rows: see SourceTime.disorder_unstated.
  void MarkLate(uint32_t row) { late_rows_.push_back(row); }
  absl::Status EmitLateRows(const Batch& batch);

  proto::RowCounts& counts() { return counts_; }

  // True if the operator was added, without state, to a job that had already read rows. Downstream
  // operators may then hold rows that this one has never seen.
  bool began_midstream() const { return began_midstream_; }

 private:
  size_t store_limit_bytes() const { return share_.limit_bytes() / 5 * 2; }
  absl::Status RefuseLateRow(const Batch& batch, uint32_t row) const;

  const OperatorContext context_;
  const int key_groups_;
  const KeyGroupRange own_groups_;
  const std::unique_ptr<StateStore> store_;
  const state::MemoryBudget::Share share_;
  const bool began_midstream_;
  const std::string unstated_disorder_;  // Names of sources, for RefuseLateRow.
  RowList late_rows_;
  proto::RowCounts counts_;
  const std::vector<int64_t> restored_watermarks_;
  int64_t watermark_;
};

}  // namespace weir::operators
