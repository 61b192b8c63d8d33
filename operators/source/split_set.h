#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "operators/core/watermark_merger.h"
#include "proto/checkpoint.pb.h"
#include "proto/report.pb.h"

namespace weir::operators {

// The splits of one source subtask. Tracks their watermarks and idleness, and picks the next to
// read.
class SplitSet {
 public:
  struct Split {
    connectors::SplitReader* reader = nullptr;
    int index = 0;
    std::string name;
    connectors::SplitReader::Supply supply = connectors::SplitReader::Supply::kFetching;
    int64_t last_row_ms = 0;  // All three times are on the steady clock.
    std::optional<int64_t> caught_up_since_ms;
    std::optional<int64_t>
        only_future_since_ms;  // Since when all its rows have been too far ahead.
    double ms_per_row = 0;     // Recent watermark progress per row, or zero if unknown.
    std::optional<proto::SplitReport::Jump> jump;
    std::optional<proto::FutureRow> future_row;
  };

  // What to read next.
  struct NextRead {
    Split* split;
    size_t rows;
  };

  SplitSet(const proto::Source& spec, const connectors::SourceReader& reader, const Clock& clock);

  // `stored` is what Save gave for the split, if it is restored.
  void Add(connectors::SplitReader* reader, std::string name,
           const proto::SourceState::Entry& stored);
  proto::SourceState::Entry Save(const Split& split) const;

  const std::vector<Split>& splits() const { return splits_; }
  int64_t watermark_of(const Split& split) const { return watermarks_.watermark_of(split.index); }
  Activity activity() const;
  bool ended() const { return watermarks_.watermark() == kMaxTime; }

  // Polls each split for whether it has rows, and updates idleness.
  void Refresh();

  // The watermark, if Refresh has advanced it.
  std::optional<int64_t> Update() { return watermarks_.Update(); }

  // The least watermark among the splits that have rows left, as of the last Refresh.
  std::optional<int64_t> slowest_unread() const { return slowest_unread_; }

  // With watermark alignment, picks the split that is furthest behind, or none if that is beyond
  // `limit` or still fetching. Otherwise bounded splits are read in order, and unbounded ones
  // round-robin.
  std::optional<NextRead> Choose(int64_t limit, size_t max_rows);

  // Sets the event times of the rows in `read`, and adds their watermarks. Returns how many rows
  // were too far in the future to advance the watermark.
  int64_t AssignTimes(Split& split, formats::SplitRead& read);

  void Report(proto::NodeReport& report) const;

 private:
  void RefreshSplit(Split& split, int64_t now_ms);
  void HoldTimeForNewSplits(int64_t now_ms);
  void AdvanceByClock(int64_t now_ms);
  size_t RowsToStayAligned(const Split& split, int64_t limit, size_t max_rows) const;
  void DetectJump(Split& split, const formats::SplitRead& read) const;
  proto::SplitReport::Activity ActivityOf(const Split& split) const;

  const proto::SourceTime time_;
  const bool aligned_;
  const bool bounded_;
  const bool awaits_splits_;
  const bool in_order_;  // Changelog files: a later one may retract rows of an earlier one.
  const Clock& clock_;
  const int64_t opened_ms_;
  bool awaits_first_ = false;
  std::vector<Split> splits_;
  WatermarkMerger watermarks_;
  // Ingestion time moves with or without splits, so this input keeps the subtask from being idle.
  std::optional<int> clock_input_;
  std::optional<int64_t> slowest_unread_;
  int64_t limit_ = kMaxTime;
  size_t turn_ = 0;
  int64_t ingestion_ms_ = kMinTime;      // It never goes back, also across a restore.
  std::optional<int64_t> quiet_offset_;  // Event time minus steady time, during AdvanceByClock.
};

}  // namespace weir::operators
