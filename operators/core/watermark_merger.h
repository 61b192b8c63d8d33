#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/data/batch.h"
#include "common/time/clock.h"
#include "operators/core/control_events.h"

namespace weir::operators {

// Combines the watermarks of a task's inputs, or of a source's splits.
//
// The result is the minimum over the active inputs. If none is active, it is the maximum, so it
// does not matter which became idle last. It reaches kMaxTime only when every input has. It never
// decreases: if an input becomes active behind it, it waits for that input.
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

  // While this is set, more inputs may be added, so the result never reaches kMaxTime.
  void set_open_ended(bool open_ended) { open_ended_ = open_ended; }

  // Replaces the watermarks in a batch from `input` with the merged ones.
  void Merge(int input, Batch& batch);

  // The merged watermark, if it has advanced.
  std::optional<int64_t> Update();

 private:
  struct Input {
    bool active() const { return !idle && !ended; }

    int64_t watermark = kMinTime;  // The last one below kMaxTime.
    bool idle = false;
    bool ended = false;
  };

  std::optional<int64_t> LeastActive(int except = -1) const;

  std::vector<Input> inputs_;
  bool open_ended_ = false;
  int64_t merged_ = kMinTime;
};

}  // namespace weir::operators
