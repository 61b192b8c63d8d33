#include "expr/written_time.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "common/data/value_text.h"
#include "expr/utf8.h"

namespace weir::expr {
namespace {

std::string_view FractionIn(std::string_view text) {
  const size_t point = text.find('.', text.find(':'));
  if (point == std::string_view::npos) return {};
  text.remove_prefix(point + 1);
  return {text.begin(), std::ranges::find_if_not(text, absl::ascii_isdigit)};
}

// `text` starts with a Z or a sign.
std::optional<int> OffsetSecondsOf(std::string_view text) {
  if (text == "Z") return 0;
  const std::optional<absl::TimeZone> zone = text[0] != 'Z' ? FindZone(text) : std::nullopt;
  return zone ? std::optional(zone->At(absl::UnixEpoch()).offset) : std::nullopt;
}

}  // namespace

std::optional<WrittenTime> WrittenTime::Parse(std::string_view text) {
  const size_t date_end = std::min(text.find_first_of(" T"), text.size());
  const std::optional<int64_t> midnight =
      ParseDateTime(text.substr(0, date_end), Type::kTimestamp, TimeSpelling::kLenient);
  if (!midnight) return std::nullopt;
  WrittenTime written{.time = {*midnight}};
  if (date_end == text.size()) return written;

  written.separator = text[date_end];
  std::string_view clock = text.substr(date_end + 1);
  if (const size_t offset = clock.find_first_of("Z+-"); offset != std::string_view::npos) {
    written.offset_seconds = OffsetSecondsOf(clock.substr(offset));
    if (!written.offset_seconds) return std::nullopt;
    clock = utf8::Trimmed(clock.substr(0, offset));
  }
  const std::optional<int64_t> ms = ParseTime(clock, TimeSpelling::kLenient);
  // Only ISO 8601 may leave out the seconds.
  if (!ms || std::ranges::count(clock, ':') < (written.separator == 'T' ? 1 : 2)) {
    return std::nullopt;
  }
  written.time.ms += *ms;
  const std::string_view fraction = FractionIn(clock);
  for (size_t i = 3; i < 9; ++i) {
    written.time.nanos = written.time.nanos * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
  }
  return written;
}

WallTime WrittenTime::OnClockOf(const absl::TimeZone& zone) const {
  return offset_seconds ? WallTime{ToWallClock(InstantIn(zone).ms, zone), time.nanos} : time;
}

WallTime WrittenTime::InstantIn(const absl::TimeZone& zone) const {
  if (offset_seconds) return {time.ms - *offset_seconds * int64_t{1000}, time.nanos};
  return zone == absl::UTCTimeZone() ? time : WallTime{FromWallClock(time.ms, zone), time.nanos};
}

int FractionDigitsIn(std::string_view text) {
  return static_cast<int>(std::min<size_t>(FractionIn(text).size(), 9));
}

}  // namespace weir::expr
