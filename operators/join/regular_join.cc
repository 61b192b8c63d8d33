#include <algorithm>
#include <array>
#include <utility>

#include "common/data/value_codec.h"
#include "operators/join/join_operator.h"
#include "operators/join/joins.h"

namespace weir::operators {
namespace {

// Each side of a key is a SortedMap. For an append-only side, it is a list whose values are a
// RowInfo and the row. Otherwise its keys are the rows, and its values a RowInfo and the number of
// copies.
class RegularJoin final : public JoinOperator {
 public:
  RegularJoin(const proto::Node& node, Stored stored)
      : JoinOperator(node, std::move(stored), {}),
        ttls_ms_{spec().regular().left_ttl_ms(), spec().regular().right_ttl_ms()},
        only_existence_counts_(!gives_pairs() && !spec().has_condition() && ttls_ms_[kRight] == 0) {
    for (const proto::Input& input : node.inputs()) {
      retracts_[input.side()] = retracts_[input.side()] || input.updating();
    }
  }

 private:
  struct RowInfo {
    int64_t written_ms;  // Zero without a TTL.
    int64_t matches;     // Counted only if CountsMatches.
  };
  struct CountedRow {
    RowInfo info;
    int64_t copies;
  };

  SortedMap RowsOf(const StateKey& key, int side) {
    return {table(), key, static_cast<uint16_t>(side)};
  }

  bool CountsMatches(int side) const {
    return IsPreserved(side) || (side == kLeft && !gives_pairs());
  }

  int64_t ExpiryOf(int side, const SortedMap::Cursor& entry) const {
    const int64_t written_ms = entry.Read<RowInfo>().written_ms;
    return ttls_ms_[side] == 0 || written_ms == 0 ? kMaxTime
                                                  : SaturatingAdd(written_ms, ttls_ms_[side]);
  }

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    const int side = batch.side;
    Probe probe{.side = side, .kind = batch.kind(row), .key = key, .number = kNotKept, .row = row};
    batch_ = &batch;
    if (!CanMatch(batch, row)) {
      BeginProbe(probe, batch);
      return EndProbe();
    }
    SortedMap own = RowsOf(key, side);
    const bool was_empty = own.empty();
    if (!Retracts(probe.kind)) {
      probe.number = Keep(key, own, batch, row);
    } else if (!Drop(own, side, Encoded(batch, row))) {
      CountUnmatched(Encoded(batch, row), side);
      if (ttls_ms_[side] == 0) return;  // With a TTL, an expired row still retracts its results.
    }
    if (only_existence_counts_ && side == kRight && was_empty == own.empty()) return;

    SortedMap others = RowsOf(key, 1 - side);
    if (others.empty() && !CountsMatches(side)) return;
    BeginProbe(probe, batch);
    uint32_t ordinal = 0;  // The other side does not change during a batch.
    for (auto other = others.First(); other && !failed(); other.Next()) {
      ++ordinal;
      if (ExpiryOf(1 - side, other) <= now_ms()) continue;
      const std::string_view note = CountsMatches(1 - side) ? other.key() : std::string_view();
      if (only_existence_counts_ && side == kLeft) {
        AddCandidate(RowOf(kRight, other));
        break;
      }
      AddCandidate(RowOf(1 - side, other),
                   {note, retracts_[1 - side] ? other.Read<CountedRow>().copies : 1, ordinal});
    }
    EndProbe();
  }

  std::string_view RowOf(int side, const SortedMap::Cursor& entry) const {
    return retracts_[side] ? entry.key() : entry.value().substr(sizeof(RowInfo));
  }

  // Returns the row's number in a list.
  int64_t Keep(const StateKey& key, SortedMap& rows, const Batch& batch, uint32_t index) {
    const int side = batch.side;
    const RowInfo info{.written_ms = ttls_ms_[side] > 0 ? std::max<int64_t>(now_ms(), 1) : 0};
    if (ttls_ms_[side] > 0) {
      SweepBy(key, side, SaturatingAdd(info.written_ms, ttls_ms_[side]));
    }
    if (!retracts_[side]) {
      value_.Clear();
      value_.AppendFixed(info);
      EncodeRow(batch.columns, index, value_);
      return rows.Append({}, value_.view());
    }
    const std::string_view row = Encoded(batch, index);
    if (auto entry = rows.Find(row)) {
      const int64_t copies = ExpiryOf(side, entry) > now_ms() ? entry.Read<CountedRow>().copies : 0;
      entry.Write(CountedRow{info, copies + 1});
    } else {
      rows.Put(row, BytesOfNumbers(CountedRow{info, 1}));
    }
    return 0;
  }

  // Returns whether the row was there.
  bool Drop(SortedMap& rows, int side, std::string_view row) {
    auto entry = rows.Find(row);
    if (!entry || ExpiryOf(side, entry) <= now_ms()) return false;
    auto counted = entry.Read<CountedRow>();
    if (--counted.copies == 0) {
      entry.Erase();
    } else {
      entry.Write(counted);
    }
    return true;
  }

  void OnMatch(const Probe& probe, const Candidate& candidate) override {
    const auto for_each_copy = [&](void (JoinOperator::*emit)(RowKind), RowKind kind) {
      for (int64_t i = 0; i < candidate.copies && !failed(); ++i) (this->*emit)(kind);
    };
    const bool inserts = !Retracts(probe.kind);
    const bool flips = CountsMatches(1 - probe.side) && CountMatch(probe, candidate.note);
    if (spec().type() == proto::Join::SEMI) {
      if (flips) for_each_copy(&RegularJoin::EmitCandidate, probe.kind);
      return;
    }
    if (flips && inserts) for_each_copy(&RegularJoin::EmitCandidate, RowKind::kDelete);
    if (gives_pairs()) {
      // These are Flink's kinds: an outer join turns most updates into inserts and deletions.
      RowKind kind = probe.kind;
      if (IsPreserved(probe.side)) kind = inserts ? RowKind::kInsert : RowKind::kDelete;
      if (IsPreserved(1 - probe.side) && inserts) kind = RowKind::kInsert;
      for_each_copy(&RegularJoin::EmitPair, kind);
    }
    if (flips && !inserts) for_each_copy(&RegularJoin::EmitCandidate, RowKind::kInsert);
  }

  // Returns whether the other side's row has got its first match, or lost its last.
  bool CountMatch(const Probe& probe, std::string_view entry_key) {
    SortedMap others = RowsOf(probe.key, 1 - probe.side);
    auto entry = others.Find(entry_key);
    if (!entry) return false;
    auto info = entry.Read<RowInfo>();
    const bool had_any = info.matches > 0;
    info.matches = std::max<int64_t>(0, info.matches + (Retracts(probe.kind) ? -1 : 1));
    if (info.written_ms != 0) info.written_ms = std::max(info.written_ms, now_ms());
    entry.Write(info);
    return had_any != (info.matches > 0);
  }

  void OnProbeEnd(const Probe& probe) override {
    if (probe.matches > 0 && probe.number != kNotKept && CountsMatches(probe.side)) {
      SortedMap own = RowsOf(probe.key, probe.side);
      auto entry = retracts_[probe.side] ? own.Find(Encoded(*batch_, probe.row))
                                         : own.Find(SortableNumber(probe.number).view());
      if (entry) entry.Write(RowInfo{entry.Read<RowInfo>().written_ms, probe.matches});
    }
    if (!gives_pairs()) return JoinOperator::OnProbeEnd(probe);
    if (probe.matches == 0 && IsPreserved(probe.side)) {
      EmitProbe(Retracts(probe.kind) ? RowKind::kDelete : RowKind::kInsert);
    }
  }

  // Expired rows are skipped when read, and removed at most twice per TTL.
  void SweepBy(const StateKey& key, int side, int64_t expiry_ms) {
    const int64_t grain_ms = ttls_ms_[side] / 2 + 1;
    SetTimer(key, {kProcessingTime, SaturatingAdd(expiry_ms, FloorMod(-expiry_ms, grain_ms)),
                   static_cast<uint8_t>(side)});
  }

  void OnTimer(const StateKey& key, Timer timer) override {
    const int side = timer.purpose;
    SortedMap rows = RowsOf(key, side);
    int64_t earliest_ms = kMaxTime;
    for (auto entry = rows.First(); entry;) {
      if (const int64_t expiry_ms = ExpiryOf(side, entry); expiry_ms > now_ms()) {
        earliest_ms = std::min(earliest_ms, expiry_ms);
        entry.Next();
      } else {
        entry.Erase();
      }
    }
    if (earliest_ms != kMaxTime) SweepBy(key, side, earliest_ms);
  }

  static constexpr int64_t kNotKept = -1;

  const std::array<int64_t, 2> ttls_ms_;
  std::array<bool, 2> retracts_{};
  // For a semi or anti join without a condition, only whether the right side is empty matters.
  const bool only_existence_counts_;
  const Batch* batch_ = nullptr;
  ByteBuffer value_;
};

}  // namespace

OpenedOperator OpenRegularJoin(const OperatorContext& context) {
  return RowOperator::Create<RegularJoin>(context);
}

}  // namespace weir::operators
