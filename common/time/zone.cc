#include "common/time/zone.h"

#include <algorithm>
#include <string>

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/time/calendar.h"

namespace weir {
namespace {

// "+8", "+0800", "-08:00" or "+08:00:00".
std::optional<absl::TimeZone> FixedZone(std::string_view offset) {
  constexpr int kMaxSeconds = 18 * 3600;
  std::string digits(offset.substr(1));
  std::erase(digits, ':');
  if (digits.empty() || digits.size() > 6 || !std::ranges::all_of(digits, absl::ascii_isdigit)) {
    return std::nullopt;
  }
  if (digits.size() % 2 == 1) digits.insert(0, "0");
  digits.resize(6, '0');
  const int number = std::stoi(digits);
  const int seconds = number / 10'000 * 3600 + number / 100 % 100 * 60 + number % 100;
  if (seconds > kMaxSeconds) return std::nullopt;
  return absl::FixedTimeZone(offset.front() == '-' ? -seconds : seconds);
}

}  // namespace

std::optional<absl::TimeZone> FindNamedZone(std::string_view name) {
  // Abseil would also open any path, and read "localtime" as this machine's own zone.
  absl::TimeZone zone;
  const bool found = !name.empty() && absl::ascii_isupper(name.front()) &&
                     name.find_first_of(".:") == std::string_view::npos &&
                     absl::LoadTimeZone({name.data(), name.size()}, &zone);
  return found ? std::optional(zone) : std::nullopt;
}

std::optional<absl::TimeZone> FindZone(std::string_view name) {
  if (name.empty() || name == "Z") return absl::UTCTimeZone();
  const size_t sign = name.find_first_of("+-");
  for (const std::string_view prefix : {"", "GMT", "UTC", "Fixed/UTC"}) {
    if (name.substr(0, sign) != prefix) continue;
    return sign == std::string_view::npos ? absl::UTCTimeZone() : FixedZone(name.substr(sign));
  }
  return FindNamedZone(name);
}

absl::StatusOr<absl::TimeZone> LoadZone(std::string_view name) {
  if (const std::optional<absl::TimeZone> zone = FindZone(name)) return *zone;
  return Unmet("this machine does not know the time zone {}; is tzdata installed?",
               Printable(name));
}

int64_t ToWallClock(int64_t instant_ms, const absl::TimeZone& zone) {
  return SaturatingAdd(instant_ms,
                       zone.At(absl::FromUnixMillis(instant_ms)).offset * int64_t{1000});
}

int64_t FromWallClock(int64_t wall_ms, const absl::TimeZone& zone) {
  const absl::CivilSecond wall = absl::CivilSecond(1970, 1, 1, 0, 0, 0) + FloorDiv(wall_ms, 1000);
  return absl::ToUnixMillis(zone.At(wall).pre + absl::Milliseconds(FloorMod(wall_ms, 1000)));
}

}  // namespace weir
