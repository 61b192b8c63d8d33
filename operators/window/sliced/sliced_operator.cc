#include "operators/window/sliced/sliced_operator.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "operators/window/sliced/rollup_set.h"
#include "operators/window/sliced/slice_grid.h"
#include "operators/window/sliced/slice_store.h"
#include "operators/window/window_operator.h"

namespace weir::operators {
namespace {

using Slice = SliceStore::Slice;

class SlicedOperator final : public WindowOperator {
 public:
  SlicedOperator(const proto::Node& /*node*/, Stored stored)
      : WindowOperator(std::move(stored)),
        grid_(spec()),
        layout_(spec()),
        slices_(layout_, store()),
        rollups_(layout_, slices_),
        feeds_window_(context().node().needs_every_watermark()),
        next_end_(grid_.FirstWindowAfter(watermark()).last()),
        open_panes_(store().key_groups().size()) {}

  absl::Status Start() override {
    WEIR_RETURN_IF_ERROR(slices_.Open());
    return WindowOperator::Start();
  }

  void Report(proto::NodeReport& report) const override {
    WindowOperator::Report(report);
    report.set_state_memory_bytes(static_cast<int64_t>(slice_bytes_ + rollups_.memory_bytes()));
    if (const std::optional<Span> window = NextWindow(watermark())) {
      report.mutable_next_window()->set_start_ms(window->start);
      report.mutable_next_window()->set_end_ms(window->end);
      report.mutable_next_window()->set_due_ms(window->last());
    }
  }

 private:
  struct Target {
    Pane* pane;
    uint32_t row;
    uint32_t cell;
  };

  // The pane that a key group's last row went to, valid during one FindPanes.
  struct OpenPane {
    uint64_t pass = 0;
    const Slice* slice = nullptr;
    Pane* pane = nullptr;
  };

  // Lateness changes only at window ends, except for rows in a gap between windows.
  int64_t NextSplitWatermark() const override { return grid_.has_gaps() ? kMinTime : next_end_; }

  absl::Status AddRows(const Rows& rows, uint32_t begin, uint32_t end) override {
    if (begin == end) return absl::OkStatus();
    FindPanes(rows, begin, end);
    for (Target& target : targets_) {
      target.cell = target.pane->AddKey(rows.keys.key(target.row),
                                        KeyTable::HashOf(rows.keys.hash(target.row)));
    }
    for (size_t i = 0; i < layout_.slots().size(); ++i) {
      const CellLayout::Slot& slot = layout_.slots()[i];
      if (slot.distinct < 0) {
        Accumulate(slot, rows.inputs[i]);
      } else {
        CollectValues(slot, rows.inputs[i]);
      }
    }
    // An overestimate: each row may have created a pane and a cell.
    const size_t added_bytes =
        (begin == 0 ? rows.batch.memory_bytes() : 0) + targets_.size() * (layout_.width() * 8 + 64);
    unmeasured_bytes_ += added_bytes;
    slices_.AddCompactionBudget(added_bytes);
    return absl::OkStatus();
  }

  void FindPanes(const Rows& rows, uint32_t begin, uint32_t end) {
    targets_.clear();
    ++pass_;
    const std::span<const int64_t> times = rows.batch.times->words();
    const int first_group = store().key_groups().first;
    Span span{0, 0};
    Span window;  // The last window that starts at or before `span`.
    Slice* slice = nullptr;
    for (uint32_t row = begin; row < end; ++row) {
      if (!span.Contains(times[row])) {
        span = grid_.SliceOf(times[row]);
        window = grid_.LastWindowBy(span.start);
        slice = nullptr;
      }
      const int group = KeyGroupOfRow(rows, row);
      // A row in a gap is after `window`, and is late once the watermark passes the row itself.
      if (std::max(window.last(), times[row]) <= WatermarkOf(group)) {
        MarkLate(row);
      } else if (times[row] < window.end) {
        if (slice == nullptr) slice = &slices_.Touch(span.start);
        OpenPane& open = open_panes_[group - first_group];
        if (open.pass != pass_ || open.slice != slice)
          open = {pass_, slice, &slices_.OpenPane(*slice, group)};
        open.pane->keys().Prefetch(KeyTable::HashOf(rows.keys.hash(row)));
        targets_.push_back({open.pane, row, 0});
      }
    }
  }

  void Accumulate(const CellLayout::Slot& slot, const expr::AggregateInput& input) {
    for (const Target& target : targets_) {
      if (!input.Takes(target.row)) continue;
      slot.aggregate.Add(target.pane->cell(target.cell), input.value.get(), target.row);
    }
  }

  void CollectValues(const CellLayout::Slot& slot, const expr::AggregateInput& input) {
    for (const auto [pane, row, cell] : targets_) {
      if (input.Takes(row)) pane->AddValue(*input.value, row, layout_.TagOf(cell, slot.distinct));
    }
  }

  // The first window after `fired` that has rows.
  std::optional<Span> NextWindow(int64_t fired) const {
    if (slices_.slices().empty()) return std::nullopt;
    return grid_.FirstWindowAfter(std::max(fired, slices_.slices().begin()->first - 1));
  }

  absl::Status OnWatermark(int64_t before) override {
    next_end_ = grid_.FirstWindowAfter(watermark()).last();
    for (std::optional<Span> window = NextWindow(before); window && window->last() <= watermark();
         window = NextWindow(window->last())) {
      WEIR_RETURN_IF_ERROR(grid_.windows_overlap() ? FireSliding(*window) : FireTumbling(*window));
      slices_.DropBefore(grid_.NextStart(*window));
    }
    return absl::OkStatus();
  }

  absl::Status FireTumbling(Span window) {
    for (auto& [group, log] : slices_.slices().at(window.start).logs) {
      WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Pane> pane, slices_.Drain(log));
      const PackedEntries& keys = pane->keys().entries();
      for (const uint32_t key : OrderOf(keys)) {
        WEIR_RETURN_IF_ERROR(EmitCell(keys.at(key), pane->cell(key), window));
      }
    }
    return absl::OkStatus();
  }

  absl::Status FireSliding(Span window) {
    const auto emit = [&](int group, Rollup& rollup) {
      if (FiredBeforeRestore(group, window)) return absl::OkStatus();
      rollup.UpdateTotals();
      for (const uint32_t key : OrderOf(rollup.keys())) {
        if (!rollup.has(key)) continue;
        WEIR_RETURN_IF_ERROR(EmitCell(rollup.keys().at(key), rollup.total(key), window));
      }
      return absl::OkStatus();
    };
    return rollups_.Slide(window, grid_.NextStart(window), RollupLimitBytes(), emit);
  }

  size_t RollupLimitBytes() const { return memory_limit_bytes() / 4 * 3; }

  // The insertion order of keys depends on checkpoint timing. Sort them if a downstream window
  // could make that order visible.
  const RowList& OrderOf(const PackedEntries& keys) {
    order_.resize(keys.size());
    std::iota(order_.begin(), order_.end(), 0);
    if (feeds_window_) std::ranges::sort(order_, {}, [&](uint32_t key) { return keys.at(key); });
    return order_;
  }

  absl::Status EmitCell(std::string_view key, const int64_t* cell, Span window) {
    for (size_t i = 0; i < layout_.slots().size(); ++i) {
      WEIR_RETURN_IF_ERROR(layout_.slots()[i].aggregate.AppendResult(cell, results().aggregate(i)));
    }
    return EndResult(key, window);
  }

  absl::Status AfterBatch() override {
    WEIR_ASSIGN_OR_RETURN(const size_t compacted_bytes, slices_.Compact());
    unmeasured_bytes_ += compacted_bytes;
    // Measuring walks all the state, so it waits until enough may have changed.
    const size_t limit = memory_limit_bytes();
    if (unmeasured_bytes_ < std::clamp(limit / 16, slice_bytes_ / 16, slice_bytes_)) {
      return absl::OkStatus();
    }
    Measure();
    // Block metadata cannot be spilled, so do not retry until memory has grown by half.
    if (slice_bytes_ + rollups_.memory_bytes() <= limit || slice_bytes_ < spilled_bytes_ / 2 * 3) {
      return absl::OkStatus();
    }
    rollups_.ShrinkTo(RollupLimitBytes());
    WEIR_RETURN_IF_ERROR(slices_.Spill());
    Measure();
    spilled_bytes_ = slice_bytes_;
    return absl::OkStatus();
  }

  absl::Status WriteBack() override {
    WEIR_RETURN_IF_ERROR(slices_.WriteBack());
    Measure();
    return absl::OkStatus();
  }

  void Measure() {
    slice_bytes_ = slices_.CountMemoryBytes();
    unmeasured_bytes_ = 0;
  }

  const SliceGrid grid_;
  const CellLayout layout_;
  SliceStore slices_;
  RollupSet rollups_;
  const bool feeds_window_;
  int64_t next_end_;
  uint64_t pass_ = 0;

  size_t slice_bytes_ = 0;
  size_t spilled_bytes_ = 0;  // Memory in use after the last spill.
  size_t unmeasured_bytes_ = 0;

  // Reused from batch to batch.
  std::vector<OpenPane> open_panes_;  // By key group.
  RowList order_;
  std::vector<Target> targets_;
};

}  // namespace

OpenedOperator OpenSlicedOperator(const OperatorContext& context) {
  return KeyedOperator::Create<SlicedOperator>(context);
}

}  // namespace weir::operators
