// The interval and window joins, whose state expires as time advances.
#include <algorithm>
#include <array>
#include <utility>

#include "operators/join/join_operator.h"
#include "operators/join/joins.h"

namespace weir::operators {
namespace {

// Each side of a key is a list by time, of rows flagged with whether they have had a match. A timer
// removes the first row when it can no longer match.
class IntervalJoin final : public JoinOperator {
 public:
  IntervalJoin(const proto::Node& node, Stored stored)
      : JoinOperator(node, std::move(stored), {.drains_timers = node.join().interval().by_clock()}),
        domain_(spec().interval().by_clock() ? kProcessingTime : kEventTime),
        reach_ms_{-spec().interval().lower_ms(), spec().interval().upper_ms()} {}

 private:
  static constexpr int64_t kNotKept = -1;

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const int side = batch.side;
    const int64_t time = domain_ == kProcessingTime ? now_ms() : batch.times->Int(row);
    const int64_t latest = SaturatingAdd(time, reach_ms_[side]);
    Probe probe{.side = side, .key = key, .number = kNotKept, .time = time, .row = row};
    if (!CanMatch(batch, row)) {
      BeginProbe(probe, batch);
      return EndProbe();
    }
    // Some matches of a late row may have expired. It joins the rest, but is never null-padded.
    const bool late = domain_ == kEventTime && time < WatermarkOf(key.group);
    if (late) {
      MarkLate(row);
      probe.matches = 1;
    }
    // Rows may arrive until the clock's millisecond is over.
    if (latest > (domain_ == kProcessingTime ? time - 1 : WatermarkOf(key.group))) {
      SortedMap own(table(), key, side);
      if (const auto first = own.First(); !first || time < SortableNumber::At(first.key())) {
        ExpireAfter(key, side, time);
      }
      probe.number = own.Append(SortableNumber(time).view(), Flagged(0, Encoded(batch, row)));
    }
    SortedMap others(table(), key, 1 - side);
    if (others.empty() && !IsPreserved(side)) return;
    BeginProbe(probe, batch);
    for (auto other = others.From(SortableNumber(SaturatingAdd(time, -reach_ms_[1 - side])).view());
         other && SortableNumber::At(other.key()) <= latest && !failed(); other.Next()) {
      const bool to_flag = IsPreserved(1 - side) && other.Read<uint8_t>() == 0;
      AddCandidate(other.value().substr(1), {to_flag ? other.key() : std::string_view()});
    }
    EndProbe();
  }

  void OnMatch(const Probe& probe, const Candidate& candidate) override {
    EmitPair(RowKind::kInsert);
    if (!candidate.note.empty()) FlagMatched(probe.key, 1 - probe.side, candidate.note);
  }

  void OnProbeEnd(const Probe& probe) override {
    if (probe.number == kNotKept) return JoinOperator::OnProbeEnd(probe);
    if (probe.matches == 0 || !IsPreserved(probe.side)) return;
    own_key_.Clear();
    own_key_.AppendSortable(probe.time);
    own_key_.AppendSortable(probe.number);
    FlagMatched(probe.key, probe.side, own_key_.view());
  }

  void FlagMatched(const StateKey& key, int side, std::string_view entry_key) {
    SortedMap rows(table(), key, side);
    if (auto entry = rows.Find(entry_key)) entry.Write(uint8_t{1});
  }

  int64_t ExpiryOf(int side, int64_t time) const {
    return SaturatingAdd(SaturatingAdd(time, reach_ms_[side]), 1);
  }

  void ExpireAfter(const StateKey& key, int side, int64_t time) {
    SetTimer(key, {domain_, ExpiryOf(side, time), static_cast<uint8_t>(side)});
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    const int side = timer.purpose;
    if (IsPreserved(side)) Resolve();  // Brings the match flags up to date.
    SortedMap rows(table(), key, side);
    auto row = rows.First();
    for (; row && ExpiryOf(side, SortableNumber::At(row.key())) <= timer.time && !failed();
         row.Erase()) {
      if (!IsPreserved(side) || row.Read<uint8_t>() != 0) continue;
      BeginProbe({.side = side, .number = kNotKept}, row.value().substr(1));
      EndProbe();
    }
    if (row) ExpireAfter(key, side, SortableNumber::At(row.key()));
  }

  // A null-padded row is emitted 1 ms after its last possible match, and must not be late then.
  void ForwardWatermark(int64_t watermark) override {
    const int64_t padding_ms = spec().type() == proto::Join::INNER ? 0 : 1;
    const int64_t delay_ms =
        std::max({reach_ms_[kLeft], reach_ms_[kRight], int64_t{0}}) + padding_ms;
    const bool as_it_is = domain_ == kProcessingTime || watermark == kMaxTime;
    JoinOperator::ForwardWatermark(as_it_is ? watermark : SaturatingAdd(watermark, -delay_ms));
  }

  const TimeDomain domain_;
  const std::array<int64_t, 2> reach_ms_;  // By side: how much later than a row its partner may be.
  ByteBuffer own_key_;
};

// Each side of a key is a list of rows, flagged with whether their key can match at all.
class WindowJoin final : public JoinOperator {
 public:
  WindowJoin(const proto::Node& node, Stored stored) : JoinOperator(node, std::move(stored), {}) {}

 private:
  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const int64_t time = batch.times->Int(row);
    if (time <= WatermarkOf(key.group)) return MarkLate(row);
    const bool can_match = CanMatch(batch, row);
    if (!can_match && !IsPreserved(batch.side)) return;
    SortedMap rows(table(), key, batch.side);
    if (rows.empty()) SetTimer(key, {kEventTime, time});
    rows.Append({}, Flagged(can_match ? 1 : 0, Encoded(batch, row)));
  }

  void OnTimer(const StateKey& key, Timer /*timer*/) override {
    SortedMap left(table(), key, kLeft);
    SortedMap right(table(), key, kRight);
    ProbeAll(kLeft, left, right);
    if (IsPreserved(kRight)) ProbeAll(kRight, right, left);  // For unmatched rows.
    left.Clear();
    right.Clear();
  }

  void ProbeAll(int side, SortedMap& rows, SortedMap& others) {
    if (others.empty() && !IsPreserved(side)) return;
    const bool one_will_do = !has_condition() && (side == kRight || !gives_pairs());
    for (auto row = rows.First(); row && !failed(); row.Next()) {
      BeginProbe({.side = side}, row.value().substr(1));
      for (auto other = others.First(); other && row.Read<uint8_t>() != 0; other.Next()) {
        AddCandidate(other.value().substr(1));
        if (one_will_do) break;
      }
      EndProbe();
    }
  }

  void OnMatch(const Probe& probe, const Candidate& candidate) override {
    if (probe.side == kLeft) JoinOperator::OnMatch(probe, candidate);
  }
};

}  // namespace

OpenedOperator OpenIntervalJoin(const OperatorContext& context) {
  return RowOperator::Create<IntervalJoin>(context);
}

OpenedOperator OpenWindowJoin(const OperatorContext& context) {
  return RowOperator::Create<WindowJoin>(context);
}

}  // namespace weir::operators
