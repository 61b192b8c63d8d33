#include "operators/core/watermark_merger.h"

#include <algorithm>
#include <utility>

namespace weir::operators {

int WatermarkMerger::AddInput(int64_t watermark) {
  inputs_.push_back({.watermark = watermark});
  return static_cast<int>(inputs_.size()) - 1;
}

void WatermarkMerger::Advance(int input, int64_t watermark) {
  if (watermark == kMaxTime) {
    inputs_[input].ended = true;
  } else {
    inputs_[input].watermark = std::max(inputs_[input].watermark, watermark);
  }
}

std::optional<int64_t> WatermarkMerger::LeastActive(int except) const {
  std::optional<int64_t> least;
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    if (input == except || !inputs_[input].active()) continue;
    least = std::min(least.value_or(kMaxTime), inputs_[input].watermark);
  }
  return least;
}

Activity WatermarkMerger::activity() const {
  if (std::ranges::any_of(inputs_, &Input::active)) return Activity::kActive;
  const bool ended = !open_ended_ && std::ranges::all_of(inputs_, &Input::ended);
  return ended ? Activity::kEnded : Activity::kIdle;
}

std::optional<int64_t> WatermarkMerger::Update() {
  std::optional<int64_t> target = LeastActive();
  if (!target && activity() == Activity::kEnded) target = kMaxTime;
  if (!target && !inputs_.empty()) {
    target = std::ranges::max(inputs_, {}, &Input::watermark).watermark;
  }
  if (!target || *target <= merged_) return std::nullopt;
  return merged_ = *target;
}

void WatermarkMerger::Merge(int input, Batch& batch) {
  if (batch.watermarks.empty()) return;
  const int64_t others = LeastActive(input).value_or(kMaxTime);
  for (const WatermarkAdvance& advance : std::exchange(batch.watermarks, {})) {
    Advance(input, advance.watermark);
    if (!inputs_[input].active()) {
      if (Update()) batch.AddWatermark(advance.rows, merged_);
    } else if (const int64_t least = std::min(advance.watermark, others); least > merged_) {
      batch.AddWatermark(advance.rows, merged_ = least);
    }
  }
}

}  // namespace weir::operators
