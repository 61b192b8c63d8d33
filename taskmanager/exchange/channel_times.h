#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "taskmanager/exchange/event.h"
#include "taskmanager/exchange/watermark_merger.h"

namespace weir {

// Makes one watermark and one activity of those of a task's channels.
//
// Channels of one origin carry the time of the same source subtasks, so whatever one of them says,
// the others are about to say. They count as one input, whose watermark is their least, and which
// is idle only while all of them are. Otherwise the first of a window's subtasks to wake up, or to
// fire while idle, would make the results of the others late.
class ChannelTimes {
 public:
  // `origins` has each channel's Channel::origin, of common/graph/topology.h.
  explicit ChannelTimes(const std::vector<int>& origins);

  Activity activity() const { return merged_.activity(); }

  // Takes effect at the next Merge or Update.
  void Set(size_t channel, Activity activity);

  // As those of WatermarkMerger.
  void Merge(size_t channel, Batch& batch);
  std::optional<int64_t> Update() { return merged_.Update(); }

 private:
  struct Origin {
    WatermarkMerger least;  // Is never told of idleness.
    int active_channels = 0;
  };

  struct Channel {
    int origin;  // An index into `origins_`, and an input of `merged_`.
    int input;   // Of its origin's merger.
    bool active = false;
  };

  std::vector<Channel> channels_;
  std::vector<Origin> origins_;
  WatermarkMerger merged_;
};

}  // namespace weir
