#include <algorithm>
#include <optional>
#include <utility>

#include "common/graph/topology.h"
#include "operators/join/join_operator.h"
#include "operators/join/joins.h"

namespace weir::operators {
namespace {

// Left rows are buffered in time order. The right side maps each time to the version that began
// then. Both store the row kind in front of the row.
//
// Versions that only late rows could need are dropped, and a left row older than all remaining
// versions is late. If the left side has updates, all versions are kept, since an update may carry
// the time of the original insert. Each emitted left row is then stored too, with the version it
// was joined with.
class TemporalJoin final : public JoinOperator {
 public:
  TemporalJoin(const proto::Node& node, Stored stored)
      : JoinOperator(node, std::move(stored), {}),
        left_retracts_(std::ranges::any_of(node.inputs(), [](const proto::Input& input) {
          return input.side() == kLeft && input.updating();
        })) {}

 private:
  static constexpr state::RecordId kHasAllVersions = {
      .space = 2};  // Present until a version is dropped.
  // Maps a left row's hash and a number to the length-prefixed row, followed by its version if any.
  static constexpr uint16_t kSent = 3;

  void OnRow(const StateKey& key, const Batch& batch, uint32_t row) override {
    if (batch.side == kRight) return AddVersion(key, batch, row);
    int64_t time = batch.times->Int(row);
    const RowKind kind = batch.kind(row);
    if (IsVersionDropped(key, time)) {
      return Retracts(kind) ? CountUnmatched(Encoded(batch, row)) : MarkLate(row);
    }
    // The two halves of an update are emitted together.
    if (kind == RowKind::kUpdateBefore && row + 1 < batch.rows &&
        batch.kind(row + 1) == RowKind::kUpdateAfter) {
      time = std::max(time, batch.times->Int(row + 1));
    }
    SortedMap waiting(table(), key, kLeft);
    if (waiting.Append(SortableNumber(time).view(), WithKind(batch, row)) == 0) {
      SetTimer(key, {kEventTime, time});
    }
  }

  // A late version applies from now on. Rows that were already emitted are not corrected.
  void AddVersion(const StateKey& key, const Batch& batch, uint32_t row) {
    if (batch.kind(row) == RowKind::kUpdateBefore || !CanMatch(batch, row)) return;
    const int64_t time = batch.times->Int(row);
    if (time <= WatermarkOf(key.group)) MarkLate(row);
    if (IsVersionDropped(key, time)) return;
    SortedMap versions(table(), key, kRight);
    if (versions.empty()) table().Open(key, kHasAllVersions, sizeof(int64_t)).Edit<int64_t>();
    versions.Put(SortableNumber(time).view(), WithKind(batch, row));
    SetTimer(key, {kEventTime, time});
  }

  std::string_view WithKind(const Batch& batch, uint32_t row) {
    return Flagged(static_cast<uint8_t>(batch.kind(row)), Encoded(batch, row));
  }

  // Whether the version of `time` may have been dropped.
  bool IsVersionDropped(const StateKey& key, int64_t time) {
    if (time > WatermarkOf(key.group) || !table().Find(key, kHasAllVersions).empty()) return false;
    SortedMap versions(table(), key, kRight);
    const auto oldest = versions.First();
    return oldest && time < SortableNumber::At(oldest.key());
  }

  // Timers fire in order, so one version is valid for all the rows that are due.
  void OnTimer(const StateKey& key, Timer timer) override {
    SortedMap versions(table(), key, kRight);
    const auto in_force = [&] {
      return versions.Before(SortableNumber(SaturatingAdd(timer.time, 1)).view());
    };
    int64_t since = kMinTime;
    if (const auto version = in_force(); version && !left_retracts_) {
      since = SortableNumber::At(version.key());
    }
    for (auto old = versions.First(); old && SortableNumber::At(old.key()) < since; old.Erase()) {
      table().Find(key, kHasAllVersions).Clear();
    }

    const auto version = in_force();
    const bool exists = version && version.Read<RowKind>() != RowKind::kDelete;
    const std::string_view partner = exists ? version.value().substr(1) : std::string_view();
    SortedMap waiting(table(), key, kLeft);
    for (auto row = waiting.First();
         row && SortableNumber::At(row.key()) <= timer.time && !failed(); row.Erase()) {
      JoinRow(key, row.Read<RowKind>(), row.value().substr(1), partner);
    }
  }

  // `partner` is empty if there is none.
  void JoinRow(const StateKey& key, RowKind kind, std::string_view row, std::string_view partner) {
    if (Retracts(kind)) {
      const std::optional<std::string_view> met = TakeSent(key, row);
      if (!met) CountUnmatched(row);
      partner = met.value_or(partner);
    } else if (left_retracts_) {
      entry_.Clear();
      entry_.AppendSized(row);
      entry_.Append(partner);
      SortedMap(table(), key, kSent).Append(BytesOfNumbers(HashBytes(row)), entry_.view());
    }
    BeginProbe({.side = kLeft, .kind = kind}, row);
    if (!partner.empty()) AddCandidate(partner);
    EndProbe();
  }

  // Removes and returns the version that `row` was joined with. Valid until the next call.
  std::optional<std::string_view> TakeSent(const StateKey& key, std::string_view row) {
    const uint64_t hash = HashBytes(row);
    const std::string_view prefix = BytesOfNumbers(hash);
    SortedMap sent(table(), key, kSent);
    for (auto at = sent.From(prefix); at && at.key().starts_with(prefix); at.Next()) {
      ByteReader in(at.value());
      if (in.ReadSized() != row) continue;
      entry_.Clear();
      entry_.Append(in.rest());
      at.Erase();
      return entry_.view();
    }
    return std::nullopt;
  }

  const bool left_retracts_;
  ByteBuffer entry_;
};

}  // namespace

OpenedOperator OpenTemporalJoin(const OperatorContext& context) {
  return RowOperator::Create<TemporalJoin>(context);
}

}  // namespace weir::operators
