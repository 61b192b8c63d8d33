#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/data/batch.h"
#include "common/time/clock.h"
#include "operators/core/control_events.h"

namespace weir::operators {

// Makes one watermark of several: a task's inputs, or a source's splits.
//
// It is the least of the active inputs'. With none active it is the greatest that any has reached,
// so it does not matter which fell idle last, and it passes all time only when every input has.
// It never goes back: an input that wakes up behind it holds it where it is.
class WatermarkMerger {
 public:
  // Returns the new input's index. It is active.
  int AddInput(int64_t watermark = kMinTime);

  int64_t watermark() const { return merged_; }
  int64_t watermark_of(int input) const { return inputs_[input].watermark; }
  bool is_idle(int input) const { return inputs_[input].idle; }

  // Active if any input is, and ended if all have.
  Activity activity() const;

  // These take effect at the next Merge or Update. An input that reaches kMaxTime has ended.
  void SetIdle(int input, bool idle) { inputs_[input].idle = idle; }
  void Advance(int input, int64_t watermark);

  // While this is set, inputs may still be added, so the end of all present ones is not the end.
  void set_open_ended(bool open_ended) { open_ended_ = open_ended; }

  // Turns the rises of a batch from `input` into those of the merged watermark.
  void Merge(int input, Batch& batch);

  // The merged watermark, if it has risen.
  std::optional<int64_t> Update();

 private:
  struct Input {
    bool active() const { return !idle && !ended; }

    int64_t watermark = kMinTime;  // The last before the end.
    bool idle = false;
    bool ended = false;
  };

  std::optional<int64_t> LeastActive(int except = -1) const;

  std::vector<Input> inputs_;
  bool open_ended_ = false;
  int64_t merged_ = kMinTime;
};

}  // namespace weir::operators
