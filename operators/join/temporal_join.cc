#include <algorithm>
#include <optional>
#include <utility>

#include "common/graph/topology.h"
#include "operators/join/join_operator.h"
#include "operators/join/joins.h"
#include "state/sorted_map.h"

namespace weir::operators {
namespace {

// Left rows wait in a list by time. The right side is a map from a time to the version that began
// then. All are flagged with their kind.
//
// Versions that no row on time can need are dropped, and a row from before those that are left is
// late. If the left side is updated, they all stay, since an update may bear the time of its row's
// first insert. Each left row that has gone out is then kept too, with the version that it met.
class TemporalJoin final : public JoinOperator {
 public:
  TemporalJoin(const proto::Node& node, Stored stored)
      : JoinOperator(node, std::move(stored), {}),
        left_retracts_(std::ranges::any_of(node.inputs(), [](const proto::Input& input) {
          return input.side() == kLeft && input.updating();
        })) {}

 private:
  static constexpr state::RecordId kWhole = {.space =
                                                 2};  // Is there while a key has lost no version.
  // From a left row's hash and a number to that row, sized, and then its version if it had one.
  static constexpr uint16_t kSent = 3;

  void OnRow(const state::StateKey& key, const Batch& batch, uint32_t row) override {
    if (batch.side == kRight) return AddVersion(key, batch, row);
    int64_t time = batch.times->Int(row);
    const RowKind kind = batch.kind(row);
    if (IsForgotten(key, time)) {
      return Retracts(kind) ? NoteUnmatched(Encoded(batch, row)) : MarkLate(row);
    }
    // The two halves of an update go out together.
    if (kind == RowKind::kUpdateBefore && row + 1 < batch.rows &&
        batch.kind(row + 1) == RowKind::kUpdateAfter) {
      time = std::max(time, batch.times->Int(row + 1));
    }
    state::SortedMap waiting(table(), key, kLeft);
    if (waiting.Append(state::SortableNumber(time).view(), WithKind(batch, row)) == 0) {
      SetTimer(key, {kEventTime, time});
    }
  }

  // A late version holds from now on, but rows that have gone out did not meet it.
  void AddVersion(const state::StateKey& key, const Batch& batch, uint32_t row) {
    if (batch.kind(row) == RowKind::kUpdateBefore || !CanMatch(batch, row)) return;
    const int64_t time = batch.times->Int(row);
    if (time <= WatermarkOf(key.group)) MarkLate(row);
    if (IsForgotten(key, time)) return;
    state::SortedMap versions(table(), key, kRight);
    if (versions.empty()) table().Open(key, kWhole, sizeof(int64_t)).Edit<int64_t>();
    versions.Put(state::SortableNumber(time).view(), WithKind(batch, row));
    SetTimer(key, {kEventTime, time});
  }

  std::string_view WithKind(const Batch& batch, uint32_t row) {
    return Flagged(static_cast<uint8_t>(batch.kind(row)), Encoded(batch, row));
  }

  // Whether the version of `time` may have been dropped.
  bool IsForgotten(const state::StateKey& key, int64_t time) {
    if (time > WatermarkOf(key.group) || !table().Find(key, kWhole).empty()) return false;
    state::SortedMap versions(table(), key, kRight);
    const auto oldest = versions.First();
    return oldest && time < state::SortableNumber::At(oldest.key());
  }

  // Timers ring in order, so one version is in force for all the rows that are due.
  void OnTimer(const state::StateKey& key, Timer timer) override {
    state::SortedMap versions(table(), key, kRight);
    const auto in_force = [&] {
      return versions.Before(state::SortableNumber(SaturatingAdd(timer.time, 1)).view());
    };
    int64_t since = kMinTime;
    if (const auto version = in_force(); version && !left_retracts_) {
      since = state::SortableNumber::At(version.key());
    }
    for (auto old = versions.First(); old && state::SortableNumber::At(old.key()) < since;
         old.Erase()) {
      table().Find(key, kWhole).Clear();
    }

    const auto version = in_force();
    const bool exists = version && version.Read<RowKind>() != RowKind::kDelete;
    const std::string_view partner = exists ? version.value().substr(1) : std::string_view();
    state::SortedMap waiting(table(), key, kLeft);
    for (auto row = waiting.First();
         row && state::SortableNumber::At(row.key()) <= timer.time && !failed(); row.Erase()) {
      Meet(key, row.Read<RowKind>(), row.value().substr(1), partner);
    }
  }

  // `partner` is empty if there is none.
  void Meet(const state::StateKey& key, RowKind kind, std::string_view row,
            std::string_view partner) {
    if (Retracts(kind)) {
      const std::optional<std::string_view> met = TakeSent(key, row);
      if (!met) NoteUnmatched(row);
      partner = met.value_or(partner);
    } else if (left_retracts_) {
      entry_.Clear();
      entry_.AppendSized(row);
      entry_.Append(partner);
      state::SortedMap(table(), key, kSent)
          .Append(state::BytesOfNumbers(HashBytes(row)), entry_.view());
    }
    BeginProbe({.side = kLeft, .kind = kind}, row);
    if (!partner.empty()) AddCandidate(partner);
    EndProbe();
  }

  // The version that `row` met, until the next call.
  std::optional<std::string_view> TakeSent(const state::StateKey& key, std::string_view row) {
    const uint64_t hash = HashBytes(row);
    const std::string_view prefix = state::BytesOfNumbers(hash);
    state::SortedMap sent(table(), key, kSent);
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
