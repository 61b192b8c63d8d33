#include "operators/window/general/assigner.h"

#include <algorithm>

#include "common/time/zone.h"

namespace weir::operators {
namespace {

constexpr int64_t kHourMs = 3'600'000;

absl::CivilSecond CivilOf(int64_t wall_time) {
  return absl::ToCivilSecond(absl::FromUnixMillis(wall_time), absl::UTCTimeZone());
}

}  // namespace

GridAssigner::GridAssigner(const proto::Window& window, absl::TimeZone zone)
    : cumulative_(window.shape() == proto::Window::CUMULATIVE),
      size_(window.size_ms()),
      slide_(window.slide_ms()),
      offset_(window.offset_ms()),
      zone_(zone) {}

absl::StatusOr<GridAssigner> GridAssigner::Create(const proto::Window& window) {
  WEIR_ASSIGN_OR_RETURN(const absl::TimeZone zone, LoadZone(window.timezone()));
  return GridAssigner(window, zone);
}

void GridAssigner::AssignOnGrid(int64_t time, std::vector<Span>& windows) const {
  windows.clear();
  if (cumulative_) {
    const int64_t start = time - FloorMod(time - offset_, size_);
    for (int64_t end = time - (time - start) % slide_ + slide_; end <= start + size_;
         end += slide_) {
      windows.push_back({start, end});
    }
    return;
  }
  for (int64_t start = time - FloorMod(time - offset_, slide_); start > time - size_;
       start -= slide_) {
    windows.push_back({start, start + size_});
  }
  std::ranges::reverse(windows);
}

void GridAssigner::Assign(int64_t time, std::vector<Span>& windows) const {
  if (zone_ == absl::UTCTimeZone()) return AssignOnGrid(time, windows);

  if (kHourMs % (cumulative_ ? size_ : slide_) == 0) {
    const int64_t shift = int64_t{zone_.At(absl::FromUnixMillis(time)).offset} * 1000;
    AssignOnGrid(time + shift, windows);
    for (Span& window : windows) window = {window.start - shift, window.end - shift};
    return;
  }
  AssignOnGrid(WallTimeOf(time), windows);
  for (Span& window : windows) window = {FirstInstantAt(window.start), FirstInstantAt(window.end)};
  // Bounds in a skipped hour all fall on the instant of the change.
  windows.erase(std::ranges::unique(windows).begin(), windows.end());
}

// Local time is held still during a repeated hour, so that no row lands in a closed window.
int64_t GridAssigner::WallTimeOf(int64_t instant) const {
  const absl::Time time = absl::FromUnixMillis(instant);
  const absl::TimeZone::CivilInfo civil = zone_.At(time);
  const absl::TimeZone::TimeInfo meanings = zone_.At(civil.cs);
  if (meanings.kind == absl::TimeZone::TimeInfo::REPEATED && time >= meanings.trans) {
    return WallTimeOf(absl::ToUnixMillis(meanings.trans) - 1);
  }
  return instant + int64_t{civil.offset} * 1000;
}

int64_t GridAssigner::FirstInstantAt(int64_t wall_time) const {
  const absl::TimeZone::TimeInfo meanings = zone_.At(CivilOf(wall_time));
  if (meanings.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixMillis(meanings.trans);
  return absl::ToUnixMillis(meanings.pre) + FloorMod(wall_time, 1000);
}

}  // namespace weir::operators
