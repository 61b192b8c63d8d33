#include "operators/source/split_set.h"

#include <algorithm>
#include <utility>

#include "common/time/calendar.h"
#include "common/time/timestamp.h"
#include "connectors/connector.h"

namespace weir::operators {
namespace {

using Supply = connectors::SplitReader::Supply;

bool HasUnread(const SplitSet::Split& split) {
  return split.supply == Supply::kReady || split.supply == Supply::kFetching;
}

// A tombstone has no time of its own, and takes the latest that its partition has had, up to
// `trusted_ms`.
ColumnPtr FillTimes(const Column& times, int64_t latest, int64_t trusted_ms) {
  Column filled(times.type());
  for (size_t row = 0; row < times.size(); ++row) {
    if (!times.IsNull(row) && times.Int(row) <= trusted_ms)
      latest = std::max(latest, times.Int(row));
    filled.AppendInt(times.IsNull(row) ? latest : times.Int(row));
  }
  return Share(std::move(filled));
}

}  // namespace

SplitSet::SplitSet(const proto::Source& spec, const connectors::SourceReader& reader,
                   const Clock& clock)
    : time_(spec.time()),
      aligned_(spec.pace_group() != 0 && time_.kind() == proto::SourceTime::EVENT),
      bounded_(reader.bounded()),
      awaits_splits_(aligned_ && reader.awaits_splits()),
      in_order_(connectors::FactoryOf(spec).Traits(spec).ordered_splits),
      clock_(clock),
      opened_ms_(clock.SteadyMs()) {
  watermarks_.set_open_ended(!bounded_);
  if (!bounded_ && time_.kind() == proto::SourceTime::INGESTION) {
    clock_input_ = watermarks_.AddInput();
  }
}

void SplitSet::Add(connectors::SplitReader* reader, std::string name,
                   const proto::SourceState::Entry& stored) {
  const int64_t watermark = stored.has_watermark() ? stored.watermark() : kMinTime;
  splits_.push_back({.reader = reader,
                     .index = watermarks_.AddInput(watermark),
                     .name = std::move(name),
                     .last_row_ms = clock_.SteadyMs()});
  if (watermark != kMinTime) ingestion_ms_ = std::max(ingestion_ms_, watermark + 1);
  if (stored.has_future_row()) splits_.back().future_row = stored.future_row();
}

proto::SourceState::Entry SplitSet::Save(const Split& split) const {
  proto::SourceState::Entry entry;
  *entry.mutable_split() = split.reader->Snapshot();
  if (watermark_of(split) != kMinTime) entry.set_watermark(watermark_of(split));
  if (split.future_row) *entry.mutable_future_row() = *split.future_row;
  return entry;
}

Activity SplitSet::activity() const {
  if (awaits_first_) return Activity::kActive;
  const Activity merged = watermarks_.activity();
  return merged == Activity::kIdle && quiet_offset_ ? Activity::kByClock : merged;
}

void SplitSet::Refresh() {
  const int64_t now_ms = clock_.SteadyMs();
  const bool by_ingestion = time_.kind() == proto::SourceTime::INGESTION;
  if (by_ingestion) ingestion_ms_ = std::max(ingestion_ms_, clock_.NowMs());
  if (clock_input_) watermarks_.Advance(*clock_input_, ingestion_ms_ - 1);
  slowest_unread_.reset();
  for (Split& split : splits_) {
    if (split.supply == Supply::kFinished) continue;
    if (by_ingestion) watermarks_.Advance(split.index, ingestion_ms_ - 1);
    RefreshSplit(split, now_ms);
    if (aligned_ && HasUnread(split)) {
      slowest_unread_ = std::min(slowest_unread_.value_or(kMaxTime), watermark_of(split));
    }
  }
  if (awaits_splits_) HoldTimeForNewSplits(now_ms);
  if (time_.has_advance_after_ms()) AdvanceByClock(now_ms);
}

void SplitSet::RefreshSplit(Split& split, int64_t now_ms) {
  split.supply = split.reader->supply();
  if (split.supply == Supply::kFinished) watermarks_.Advance(split.index, kMaxTime);

  // Only time without unread rows counts, so backpressure never makes a split idle.
  if (HasUnread(split)) {
    split.caught_up_since_ms.reset();
  } else if (!split.caught_up_since_ms) {
    // Rows from the future do not advance the watermark, so they count as silence.
    split.caught_up_since_ms = split.only_future_since_ms.value_or(now_ms);
  }
  const bool timed_out = time_.has_idle_after_ms() && split.caught_up_since_ms &&
                         now_ms - *split.caught_up_since_ms >= time_.idle_after_ms();
  watermarks_.SetIdle(split.index, timed_out || split.supply == Supply::kDormant);
}

// A watched folder becomes idle only if the job has an idle timeout. Otherwise, of two folders, the
// first to get a file would make the other's rows late.
void SplitSet::HoldTimeForNewSplits(int64_t now_ms) {
  const int64_t timeout_ms =
      std::min(time_.has_idle_after_ms() ? time_.idle_after_ms() : kMaxTime,
               time_.has_advance_after_ms() ? time_.advance_after_ms() : kMaxTime);
  awaits_first_ = splits_.empty() && now_ms - opened_ms_ < timeout_ms;
  if (splits_.empty() || time_.has_idle_after_ms()) return;
  if (watermarks_.activity() != Activity::kIdle) return;
  const auto furthest = std::ranges::max_element(splits_, {}, [this](const Split& split) {
    return std::pair(watermark_of(split), split.index);
  });
  watermarks_.SetIdle(furthest->index, false);
}

// Advances event time from its last value at the speed of the clock. Jumping to the current time
// would make all further rows of a replay late.
void SplitSet::AdvanceByClock(int64_t now_ms) {
  int64_t quiet_since_ms = kMinTime;
  int64_t greatest = kMinTime;
  for (const Split& split : splits_) {
    quiet_since_ms = std::max(quiet_since_ms, split.caught_up_since_ms.value_or(now_ms));
    greatest = std::max(greatest, watermark_of(split));
  }
  if (splits_.empty() || std::ranges::any_of(splits_, HasUnread) ||
      now_ms - quiet_since_ms < time_.advance_after_ms()) {
    return quiet_offset_.reset();
  }
  if (!quiet_offset_ && greatest != kMinTime) quiet_offset_ = greatest - quiet_since_ms;
  for (const Split& split : splits_) {
    watermarks_.SetIdle(split.index, true);
    if (quiet_offset_) watermarks_.Advance(split.index, now_ms + *quiet_offset_);
  }
}

std::optional<SplitSet::NextRead> SplitSet::Choose(int64_t limit, size_t max_rows) {
  if (in_order_) {
    const auto first = std::ranges::find_if(splits_, HasUnread);
    if (first == splits_.end() || first->supply != Supply::kReady) return std::nullopt;
    return NextRead{&*first, max_rows};
  }
  limit_ = limit;
  for (size_t tried = 0; tried < splits_.size(); ++tried) {
    const size_t index = (turn_ + tried) % splits_.size();
    Split& split = splits_[index];
    if (split.supply != Supply::kReady) continue;
    if (aligned_ && watermark_of(split) > std::min(*slowest_unread_, limit)) continue;
    if (!bounded_) turn_ = index + 1;
    return NextRead{&split, aligned_ ? RowsToStayAligned(split, limit, max_rows) : max_rows};
  }
  return std::nullopt;
}

// Read few rows of a sparse split, or one batch could take it days ahead of a dense one.
size_t SplitSet::RowsToStayAligned(const Split& split, int64_t limit, size_t max_rows) const {
  constexpr size_t kMinRows = 256;
  const auto rows = static_cast<double>(max_rows);
  auto horizon = static_cast<double>(limit);
  bool alone = limit == kMaxTime;
  for (const Split& other : splits_) {
    if (&other == &split || !HasUnread(other)) continue;
    alone = false;
    horizon = std::min(horizon, static_cast<double>(watermark_of(other)) + other.ms_per_row * rows);
  }
  if (alone || max_rows <= kMinRows) return max_rows;
  if (split.ms_per_row == 0) return kMinRows;
  const double to_horizon = (horizon - static_cast<double>(watermark_of(split))) / split.ms_per_row;
  return static_cast<size_t>(std::clamp<double>(to_horizon, kMinRows, rows));
}

int64_t SplitSet::AssignTimes(Split& split, formats::SplitRead& read) {
  Batch& batch = read.batch;
  if (batch.rows == 0) return 0;
  split.last_row_ms = clock_.SteadyMs();
  if (time_.kind() == proto::SourceTime::INGESTION) {
    batch.times = Share(Column(Type::kTimestampLtz, std::vector(batch.rows, ingestion_ms_)));
  }
  if (time_.kind() != proto::SourceTime::EVENT) return 0;

  const int64_t trusted_ms = time_.has_trusted_ahead_ms()
                                 ? SaturatingAdd(clock_.NowMs(), time_.trusted_ahead_ms())
                                 : kMaxTime;
  const int64_t delay_ms = time_.out_of_order_ms() + 1;
  const int64_t before = watermark_of(split);
  ColumnPtr& column = batch.columns[time_.column()];
  if (column->may_have_nulls()) {
    column = FillTimes(*column, std::max(SaturatingAdd(before, delay_ms), kEarliestTimestamp),
                       trusted_ms);
  }
  batch.times = column;
  const std::span<const int64_t> times = batch.times->words();
  int64_t watermark = before;
  int64_t future_rows = 0;
  uint32_t last_future_row = 0;
  for (uint32_t row = 0; row < times.size(); ++row) {
    if (times[row] - delay_ms <= watermark) continue;
    if (times[row] > trusted_ms) [[unlikely]] {
      ++future_rows;
      last_future_row = row;
      continue;
    }
    watermark = times[row] - delay_ms;
    batch.watermarks.push_back({row + 1, watermark});
  }
  if (std::cmp_less(future_rows, batch.rows)) {
    split.only_future_since_ms.reset();
  } else if (!split.only_future_since_ms) {
    split.only_future_since_ms = split.last_row_ms;
  }
  if (future_rows > 0) {
    split.future_row.emplace();
    split.future_row->set_position(split.reader->Describe(read.positions[last_future_row]));
    split.future_row->set_time_ms(times[last_future_row]);
  }
  const bool starts = before == kMinTime && !batch.watermarks.empty();
  const int64_t moved_ms = watermark - (starts ? batch.watermarks.front().watermark : before);
  split.ms_per_row = (static_cast<double>(moved_ms) + 1) / static_cast<double>(batch.rows);
  DetectJump(split, read);
  watermarks_.Merge(split.index, batch);
  return future_rows;
}

void SplitSet::DetectJump(Split& split, const formats::SplitRead& read) const {
  const int64_t delay_ms = time_.out_of_order_ms() + 1;
  const int64_t far_ms = clock_.NowMs() + kDayMs - delay_ms;
  int64_t before = watermark_of(split);
  if (before > far_ms) return;
  for (const WatermarkAdvance& advance : read.batch.watermarks) {
    if (advance.watermark > far_ms) {
      split.jump.emplace();
      split.jump->set_position(split.reader->Describe(read.positions[advance.rows - 1]));
      split.jump->set_from_ms(before == kMinTime ? clock_.NowMs() : before + delay_ms);
      split.jump->set_to_ms(advance.watermark + delay_ms);
      return;
    }
    before = advance.watermark;
  }
}

proto::SplitReport::Activity SplitSet::ActivityOf(const Split& split) const {
  if (split.supply == Supply::kFinished) return proto::SplitReport::FINISHED;
  if (watermarks_.is_idle(split.index)) return proto::SplitReport::IDLE;
  if (!HasUnread(split)) return proto::SplitReport::CAUGHT_UP;
  // Splits are often briefly ahead of each other. Do not report that as a pause.
  constexpr int64_t kNoticeableMs = 100;
  const bool waits = aligned_ &&
                     watermark_of(split) > std::min(slowest_unread_.value_or(kMaxTime), limit_) &&
                     clock_.SteadyMs() - split.last_row_ms > kNoticeableMs;
  return waits ? proto::SplitReport::PAUSED : proto::SplitReport::READING;
}

void SplitSet::Report(proto::NodeReport& report) const {
  constexpr size_t kMaxSplits = 64;
  std::vector<const Split*> listed;
  listed.reserve(splits_.size());
  for (const Split& split : splits_) {
    listed.push_back(&split);
    if (const auto lag = split.reader->lag()) report.set_lag_rows(report.lag_rows() + *lag);
  }
  if (listed.size() > kMaxSplits) {
    // Always list the split that is furthest ahead, to show how far the others lag.
    const Split* const furthest = std::ranges::max(listed, {}, [this](const Split* split) {
      return split->supply == Supply::kFinished ? kMinTime : watermark_of(*split);
    });
    std::ranges::nth_element(listed, listed.begin() + kMaxSplits, {}, [&](const Split* split) {
      return std::tuple(!split->jump && !split->future_row && split != furthest,
                        split->supply == Supply::kFinished, watermarks_.is_idle(split->index),
                        watermark_of(*split));
    });
    listed.resize(kMaxSplits);
    std::ranges::sort(listed);
  }
  report.set_split_count(static_cast<int>(splits_.size()));
  for (const Split* split : listed) {
    proto::SplitReport& entry = *report.add_splits();
    entry.set_name(split->name);
    entry.set_activity(ActivityOf(*split));
    if (watermark_of(*split) != kMinTime) entry.set_watermark(watermark_of(*split));
    entry.set_position(split->reader->DescribeNext());
    if (const std::optional<int64_t> lag = split->reader->lag()) entry.set_lag_rows(*lag);
    entry.set_quiet_ms(clock_.SteadyMs() - split->last_row_ms);
    if (split->jump) *entry.mutable_jump() = *split->jump;
    if (split->future_row) *entry.mutable_future_row() = *split->future_row;
  }
}

}  // namespace weir::operators
