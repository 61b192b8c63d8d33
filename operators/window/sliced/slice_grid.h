#pragma once

#include <algorithm>
#include <cstdint>

#include "operators/window/span.h"
#include "proto/graph.pb.h"

namespace weir::operators {

// Cuts time wherever a tumbling, sliding or cumulative window starts or ends. Every window then
// consists of whole slices, with at most two slices per slide.
class SliceGrid {
 public:
  explicit SliceGrid(const proto::Window& window)
      : size_(window.size_ms()),
        slide_(window.slide_ms()),
        offset_(window.offset_ms()),
        cumulative_(window.shape() == proto::Window::CUMULATIVE) {}

  bool windows_overlap() const { return size_ > slide_; }
  bool has_gaps() const { return size_ < slide_; }

  Span SliceOf(int64_t time) const {
    const int64_t start = time - FloorMod(time - offset_, slide_);
    const int64_t cut = start + size_ % slide_;
    return time < cut ? Span{start, cut} : Span{cut, start + slide_};
  }

  // The last window that starts at or before `time`. In a gap, it does not hold `time`.
  Span LastWindowBy(int64_t time) const {
    const int64_t start = time - FloorMod(time - offset_, cumulative_ ? size_ : slide_);
    return {start, start + size_};
  }

  // The first window whose last millisecond is after `time`, which may be any watermark.
  Span FirstWindowAfter(int64_t time) const {
    constexpr int64_t kFar = int64_t{1} << 62;
    const int64_t next = std::clamp(time, -kFar, kFar) + 1;
    if (cumulative_) return {LastWindowBy(next).start, SliceOf(next).end};
    return LastWindowBy(next - size_ + slide_);
  }

  // Where the window that ends next after `window` starts.
  int64_t NextStart(Span window) const {
    if (!cumulative_) return window.start + slide_;
    return window.end - window.start == size_ ? window.end : window.start;
  }

 private:
  int64_t size_;
  int64_t slide_;
  int64_t offset_;
  bool cumulative_;
};

}  // namespace weir::operators
