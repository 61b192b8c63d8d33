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

// The splits of one source subtask, and their time: each one's watermark, which are idle, and
// which should be read next.
class SplitSet {
 public:
  struct Split {
    connectors::SplitReader* reader = nullptr;
    int index = 0;
    std::string name;
    connectors::SplitReader::Supply supply = connectors::SplitReader::Supply::kFetching;
    int64_t last_row_ms = 0;  // On the steady clock, as are the next two.
    std::optional<int64_t> caught_up_since_ms;
    std::optional<int64_t>
        only_future_since_ms;  // Since when all its rows have been too far ahead.
    double ms_per_row = 0;     // How far its rows have lately moved its watermark; zero if unknown.
    std::optional<proto::SplitReport::Jump> jump;
    std::optional<proto::FutureRow> future_row;
  };

  // What to read next.
  struct Turn {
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

  // Asks each split how it stands.
  void Survey();

  // The watermark, if surveys have made it rise.
  std::optional<int64_t> Update() { return watermarks_.Update(); }

  // The least watermark among the splits that have rows left, as of the last survey.
  std::optional<int64_t> slowest_unread() const { return slowest_unread_; }

  // Where event time matters, the split that is furthest behind, unless it is beyond `limit` or its
  // rows are still on their way. Otherwise files go in order, and endless splits in turn.
  std::optional<Turn> Choose(int64_t limit, size_t most_rows);

  // Gives the rows that `split` delivered their event times, and the rises that they cause. Returns
  // how many of them were too far ahead of the clock to cause one.
  int64_t Stamp(Split& split, formats::SplitRead& read);

  void Report(proto::NodeReport& report) const;

 private:
  void SurveyOne(Split& split, int64_t now_ms);
  void HoldTimeForNewSplits(int64_t now_ms);
  void AdvanceByClock(int64_t now_ms);
  size_t RowsToKeepPace(const Split& split, int64_t limit, size_t most_rows) const;
  void NoteJump(Split& split, const formats::SplitRead& read) const;
  proto::SplitReport::Activity ActivityOf(const Split& split) const;

  const proto::SourceTime time_;
  const bool paced_;
  const bool bounded_;
  const bool awaits_splits_;
  const bool in_order_;  // Files of changes, where a later one may take back what an earlier gave.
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
  std::optional<int64_t> quiet_offset_;  // Event time less the steady clock, while that moves it.
};

}  // namespace weir::operators
