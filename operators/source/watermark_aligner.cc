#include "operators/source/watermark_aligner.h"

namespace weir::operators {
namespace {

constexpr int64_t kLeadMs = 100;
constexpr int64_t kAnnounceEveryMs = 25;  // Announcements go through the JobManager.

}  // namespace

void WatermarkAligner::OnSlowestOther(std::optional<int64_t> watermark, int64_t now_ms) {
  if (!watermark || (!slowest_.empty() && (slowest_.back().watermark == kMinTime ||
                                           slowest_.back().watermark > *watermark))) {
    slowest_.clear();
  }
  if (watermark) slowest_.push_back({now_ms, *watermark});
}

int64_t WatermarkAligner::Limit(int64_t now_ms) {
  if (slowest_.empty()) return kMaxTime;
  while (slowest_.size() > 1 && slowest_[1].at_ms < now_ms - kLeadMs) slowest_.pop_front();
  const int64_t latest = slowest_.back().watermark;
  return SaturatingAdd(latest, latest - slowest_.front().watermark);
}

void WatermarkAligner::OnOwnWatermark(std::optional<int64_t> own, int64_t now_ms) {
  if (own != announced_) {
    // A subtask that stops reading announces it at once, since others may be waiting for it. Other
    // changes are rate-limited, so a stream that is only briefly busy announces nothing.
    const bool stops = announced_ && (!own || *own > Limit(now_ms));
    if (!stops && now_ms - settled_ms_ < kAnnounceEveryMs) return;
    announced_ = own;
    announce_(own);
  }
  settled_ms_ = now_ms;
}

}  // namespace weir::operators
