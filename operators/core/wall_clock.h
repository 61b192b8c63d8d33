#pragma once

#include <algorithm>
#include <cstdint>

#include <absl/time/time.h>

#include "common/base/status.h"
#include "common/time/clock.h"
#include "common/time/zone.h"

namespace weir::operators {

// Converts watermarks between instants and local time. The result never makes a row late that was
// on time, even where local time skips or repeats an hour.
class WallClock {
 public:
  explicit WallClock(absl::TimeZone zone) : zone_(zone) {}

  // The latest local time that no later instant can have. It stands still during the first pass
  // through a repeated hour.
  int64_t ToLocal(int64_t watermark) {
    if (watermark == kMinTime || watermark == kMaxTime) return watermark;
    const int64_t next = watermark + 1;
    if (next < looked_up_ || next >= change_) LookUp(next);
    return std::min(next + offset_ms_, local_after_change_) - 1;
  }

  // The latest instant such that all instants up to it have a local time of at most `watermark`.
  int64_t FromLocal(int64_t watermark) const {
    if (watermark == kMinTime || watermark == kMaxTime) return watermark;
    const absl::Time next = absl::FromUnixMillis(watermark + 1);
    const absl::TimeZone::CivilInfo civil = absl::UTCTimeZone().At(next);
    const absl::TimeZone::TimeInfo meanings = zone_.At(civil.cs);
    const bool skipped = meanings.kind == absl::TimeZone::TimeInfo::SKIPPED;
    return absl::ToUnixMillis(skipped ? meanings.trans : meanings.pre + civil.subsecond) - 1;
  }

 private:
  void LookUp(int64_t instant) {
    const absl::Time time = absl::FromUnixMillis(instant);
    looked_up_ = instant;
    offset_ms_ = int64_t{zone_.At(time).offset} * 1000;
    change_ = local_after_change_ = kMaxTime;
    if (absl::TimeZone::CivilTransition change; zone_.NextTransition(time, &change)) {
      change_ = absl::ToUnixMillis(absl::FromCivil(change.from, absl::UTCTimeZone())) - offset_ms_;
      local_after_change_ = absl::ToUnixMillis(absl::FromCivil(change.to, absl::UTCTimeZone()));
    }
  }

  absl::TimeZone zone_;
  // The offset holds from `looked_up_` until `change_`.
  int64_t looked_up_ = kMaxTime;
  int64_t offset_ms_ = 0;
  int64_t change_ = kMaxTime;
  int64_t local_after_change_ = kMaxTime;
};

}  // namespace weir::operators
